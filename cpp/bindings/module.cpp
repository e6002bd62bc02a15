#include "bindings/convert.hpp"

namespace loeve::bindings {

void bind_curves(py::module_& module);
void bind_spline(py::module_& module);
void bind_fpca(py::module_& module);
void bind_likelihood(py::module_& module);
void bind_multilevel(py::module_& module);
void bind_rkhs(py::module_& module);
void bind_local(py::module_& module);
void bind_pls(py::module_& module);
void bind_quadro(py::module_& module);
void bind_banded(py::module_& module);

}  // namespace loeve::bindings

namespace {

// The widest variant of this module that the CPU can run. Importing a wider one would end the process.
const char* widest_variant() {
#if defined(__x86_64__) && defined(__GNUC__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    return "avx512";
  if (avx2) return "avx2";
#endif
  return "baseline";
}

}  // namespace

PYBIND11_MODULE(LOEVE_MODULE, module) {
  using namespace loeve::bindings;
  module.def("widest_variant", widest_variant);
  bind_curves(module);
  bind_spline(module);
  bind_fpca(module);
  bind_likelihood(module);
  bind_multilevel(module);
  bind_rkhs(module);
  bind_local(module);
  bind_pls(module);
  bind_quadro(module);
  bind_banded(module);
}
