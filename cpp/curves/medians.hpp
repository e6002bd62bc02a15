// Medians within subjects, by which the screening sees a value or a subject stand out.
#pragma once

#include "common/shards.hpp"
#include "curves/curves.hpp"

namespace loeve {

// Each value less the median of its subject's seven nearest, itself included. The values are residuals, so of an even
// number the median is the one nearest to 0 between the middle two.
Vector displacements(const Curves& curves, const Runner& runner);

// Each subject's lower median of its values' sizes, or 0 if it has none. One ordinary visit shows that a subject is
// not in another unit, so it is at most four times the least size.
Vector median_sizes(const Curves& curves, const Runner& runner);

}  // namespace loeve
