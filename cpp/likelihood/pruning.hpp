// Which components pay for their degrees of freedom.
#pragma once

#include "likelihood/components.hpp"

namespace loeve::likelihood {

// `edf` and `growth` are for the `kept` components. With `is_lenient`, the price is halved.
// Returns the log-likelihood that their loss may cost: their price, or twice what is expected.
double prune(std::vector<Index>& kept, const ComponentSums& components, const Sums& sums, const Vector& edf,
             const Vector& growth, bool is_lenient, Index least_rank);

}  // namespace loeve::likelihood
