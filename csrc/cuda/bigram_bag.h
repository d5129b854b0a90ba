#pragma once

#include "cpu/bigram_bag.h"
#include "cuda/row_groups.h"

namespace pyaan::cuda {

// Token ids must be below `words`.
template <class T>
void bag_forward(const Stream& stream, BagTable<T> bag, BagTexts texts, Segments tokens, int64_t words,
                 BagResult<T> out);

// Checks the features' rows, and groups them with their texts as the users.
GroupedRows group_features(const Stream& stream, const int64_t* rows, Segments tokens, int64_t per_token,
                           int64_t table_rows);

// A gradient that is not wanted is null.
template <class T>
void bag_backward(const Stream& stream, BagTable<T> bag, BagGradient<T> gradient, RowGroups groups,
                  GradientRows rows, T* grad_table, T* grad_gates);

}  // namespace pyaan::cuda
