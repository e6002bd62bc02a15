// A family is the distribution of a row's value given the latent one. The Gaussian algebra sees each row through a
// stand-in: a working value, with an extra variance besides the noise. Expectation propagation (Minka 2001) chooses
// it so that the latent value gets the posterior mean and variance that the row itself would give it.
#pragma once

#include "common/lanes.hpp"

namespace loeve::fpca {

// Plain numbers, since they cross to Python.
constexpr int kGaussian = 0;  // whose rows need a stand-in only if they are censored
constexpr int kBinomial = 1;  // with the logit link
constexpr int kPoisson = 2;   // with the log link, and a gamma factor: the negative binomial
constexpr int kOrdinal = 3;   // the value counts the thresholds below the latent value plus a logistic error

struct Family {
  int law;
  // Binomial values have Gaussian noise on the link's scale, as their overdispersion. Single trials cannot show any.
  bool has_noise;
  Vector thresholds;

  [[nodiscard]] bool is_discrete() const { return law != kGaussian; }
  // Whether the noise stands for the variance of an ordinal value's logistic error, or of a count's gamma factor. The
  // stand-ins take it out again, but the fit finds it together with the covariance, as it does any noise.
  [[nodiscard]] bool has_own_noise() const { return law == kOrdinal || law == kPoisson; }
  void check() const;
};

// A row of each lane's subject.
struct FamilyRow {
  Lanes value;
  Lanes trials;
  Lanes side;  // -1 if the true value is at or below this one, and 1 if at or above
  Lanes noise;
  // Of the latent value with its noise, given the subject's other rows.
  Lanes mean;
  Lanes variance;
};

struct Site {
  Lanes working_value;
  Lanes extra_variance;  // with a family's own noise it may be negative, though not their sum
  Lanes log_density;     // of the value given the other rows, without the factorials
  // Its derivatives by the log of a family's own noise, and by the thresholds on either side of an ordinal value.
  Lanes by_noise = Lanes::Zero();
  Lanes by_lower = Lanes::Zero();
  Lanes by_upper = Lanes::Zero();
};

Site site_of(const Family& family, const FamilyRow& row);

}  // namespace loeve::fpca
