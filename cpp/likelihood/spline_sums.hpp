// The sums of a a', a x' and H, in the splines' own coefficients, where a row touches only four.
#pragma once

#include "fpca/batch.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

class SplineSums {
 public:
  SplineSums(const fpca::Process& process, Sums& sums);

  void add(const fpca::Batch& batch, int lane,
           const Eigen::Ref<const Eigen::RowVectorXd, 0, Eigen::InnerStride<>>& known);
  void finish();

 private:
  // Columns that wait for their outer products to be added to a sum.
  struct Pending {
    Matrix columns;
    Index count = 0;

    void flush(Matrix& sum);
  };
  // All that H depends on. Subjects who follow each other with the same times share one.
  struct Design {
    std::vector<Index> first_rows;  // of each marker, and then their number
    std::vector<double> times;
    std::vector<Spline::Row> splines;
    std::vector<fpca::Step<double>> steps;
    std::vector<double> solved_loadings;
    bool has_extra_variance = true;
    double n_subjects = 0;
  };

  [[nodiscard]] bool holds(const fpca::Batch& batch, int lane) const;
  void hold(const fpca::Batch& batch, int lane);
  void add_held();
  void add_filtered(Index marker);

  Sums& sums_;
  Index rank_;
  std::vector<Index> first_splines_;
  Design held_;
  Pending scatter_;
  Pending explained_;
  std::vector<std::vector<Lanes>> filtered_;  // for each marker: blocks of columns x splines
  std::vector<Lanes> block_;
};

}  // namespace loeve::likelihood
