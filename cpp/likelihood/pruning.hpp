// Which components pay for their degrees of freedom.
#pragma once

#include "likelihood/components.hpp"

namespace loeve::likelihood {

// `edf` and `growth` are for the `kept` components. With `is_lenient`, any gain is enough. At least one stays.
// Returns the deviance that those dropped may have been worth.
double prune(std::vector<Index>& kept, const ComponentSums& components, const Sums& sums, const Vector& edf,
             const Vector& growth, bool is_lenient);

}  // namespace loeve::likelihood
