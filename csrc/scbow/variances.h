// Learns how far each row of a table should be free to move, from how well its steps so far agree.
#pragma once

#include <functional>
#include <vector>

#include "scbow/examples.h"

namespace pyaan {

// A row's agreement is the square of its summed steps over the sum of their squares: 1 for steps that have
// nothing to do with each other, and their number for equal ones. Its variance is multiplied by 1 + agreement
// / the mean agreement, and all by one factor that keeps the mean text's length. A row changes as its
// variance does, which would raise the scores. So the table is also multiplied by the result, which keeps the
// penalty as it was, and the caller must do the same to the duals.
//
// The table must have started at zero. `squared_duals` gives the sum of their squares for a text.
float relearn_variances(const Examples& examples, const Parameters& parameters,
                        const std::function<float(int64_t text)>& squared_duals,
                        std::vector<float>& variances);

}  // namespace pyaan
