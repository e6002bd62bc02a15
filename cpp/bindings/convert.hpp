// Structs cross to Python as dicts of arrays and numbers. No class is registered, because each CPU variant of the
// module would register it again.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <utility>

#include "common/shards.hpp"
#include "curves/visit_times.hpp"
#include "spline/spline.hpp"

namespace loeve::bindings {

namespace py = pybind11;
using py::literals::operator""_a;

// Fields<Struct>::each(x, visit) calls visit(name, member) for each member that crosses.
template <class Struct>
struct Fields {};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LOEVE_FIELD(member) visit(#member, x.member)
#define LOEVE_FIELDS(Struct, ...)              \
  template <>                                  \
  struct Fields<Struct> {                      \
    using Listed = void;                       \
    template <class Visit>                     \
    static void each(Struct& x, Visit visit) { \
      __VA_ARGS__;                             \
    }                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

template <class Struct>
py::dict to_dict(Struct value) {
  py::dict out;
  Fields<Struct>::each(value, [&](const char* name, auto& member) { out[name] = py::cast(std::move(member)); });
  return out;
}

template <class Struct>
Struct from_dict(const py::dict& source) {
  Struct value{};
  Fields<Struct>::each(
      value, [&](const char* name, auto& member) { member = py::cast<std::decay_t<decltype(member)>>(source[name]); });
  return value;
}

}  // namespace loeve::bindings

// Lets such structs be arguments, and members of others.
template <class Struct>
struct pybind11::detail::type_caster<Struct, typename loeve::bindings::Fields<Struct>::Listed> {
  PYBIND11_TYPE_CASTER(Struct, const_name("dict"));

  bool load(handle source, bool /*convert*/) {
    if (!isinstance<dict>(source)) return false;
    value = loeve::bindings::from_dict<Struct>(reinterpret_borrow<dict>(source));
    return true;
  }
  static handle cast(Struct source, return_value_policy /*policy*/, handle /*parent*/) {
    return loeve::bindings::to_dict(std::move(source)).release();
  }
};

namespace loeve::bindings {

LOEVE_FIELDS(VisitTimes, LOEVE_FIELD(counts), LOEVE_FIELD(first), LOEVE_FIELD(last), LOEVE_FIELD(n_subjects),
             LOEVE_FIELD(longest_follow_up), LOEVE_FIELD(n_replicates));

// Runs work(runner) without the GIL. The runner looks for Ctrl-C a few times a second.
template <class Work>
auto released(int n_threads, const Work& work) {
  using Clock = std::chrono::steady_clock;
  const auto poll = [last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(50)) return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    last = Clock::now();
  };
  const py::gil_scoped_release release;
  return work(Runner{n_threads, poll});
}

inline std::function<void(double)> reporter(const py::function& report) {
  return [&report](double share) {
    const py::gil_scoped_acquire gil;
    report(share);
  };
}

// (knots, degree)
using SplineArgument = std::pair<Vector, int>;
inline Spline to_spline(const SplineArgument& argument) { return {argument.first, argument.second}; }

template <class Scalar>
using Array = py::array_t<Scalar, py::array::c_style | py::array::forcecast>;

template <class Scalar>
auto flat_view(const Array<Scalar>& array) {
  return Eigen::Map<const Eigen::Matrix<Scalar, Eigen::Dynamic, 1>>(array.data(), array.size());
}

// (offsets, time, value, (time origin, unit), (value origin, unit)), which keeps the arrays alive
using CurvesArgument =
    std::tuple<Array<std::int64_t>, Array<double>, Array<double>, std::pair<double, double>, std::pair<double, double>>;

inline Curves to_curves(const CurvesArgument& argument) {
  const auto& [offsets, time, value, time_scale, value_scale] = argument;
  return {flat_view(offsets), flat_view(time), flat_view(value), Scale{time_scale.first, time_scale.second},
          Scale{value_scale.first, value_scale.second}};
}

}  // namespace loeve::bindings
