// Changes of the model's size: its rank, and its bases.
#pragma once

#include "common/linalg.hpp"
#include "likelihood/data.hpp"

namespace loeve::likelihood {

Index most_intervals(const Study& study, Index marker);
Index most_rank(const Study& study, const Bases& bases);

// New components, as columns, along the directions whose excess is more than chance gives.
Matrix candidates(const Eigenpairs& excess, double n_subjects, double dispersion, Index most);

// How many levels of detail each marker's splines could still be refined by.
std::vector<Index> detail_levels(const Study& study, const Bases& bases);

// Whether the mean or a component leans on the roughest functions of a marker's basis, and so would use rougher ones.
bool needs_finer_splines(const Model& model, const Bases& bases, Index marker);

// Carries the model into finer splines, for each marker whose factor is above 1. Returns whether any has.
bool refine(Model& model, Bases& bases, const Study& study, const std::vector<Index>& factors);

}  // namespace loeve::likelihood
