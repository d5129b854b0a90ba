// How much each feature keeps to a few sources.
#pragma once

#include <vector>

#include "scbow/adversary/sampled_softmax.h"
#include "scbow/examples.h"

namespace pyaan {

// For each table row: given a text with the feature, how many more texts of its group have it too than if
// the texts of each label were dealt to the sources at random. About 0 for a feature that belongs to no
// source; for a name that is in every text of one source, nearly that source's size.
std::vector<float> source_clustering(const Examples& examples, const SourceGroups& groups);

}  // namespace pyaan
