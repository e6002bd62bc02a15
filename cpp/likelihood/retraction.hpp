// From the linear step d of the components, which changes the covariance by d W' + W d', to new components.
#pragma once

#include "likelihood/components.hpp"

namespace loeve::likelihood {

struct Retracted {
  Matrix components;
  Vector growth;  // by what each one's variance is multiplied
};

// `change` has a column for each of the `kept` components, and so has the result.
Retracted retract(const ComponentSums& sums, const std::vector<Index>& kept, const Matrix& change);

}  // namespace loeve::likelihood
