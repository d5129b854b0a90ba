#include "scbow/variances.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr float kMostAgreement = 16;  // Times the mean.

// Runs `body` on each shard's rows, and adds up the results in an order that does not depend on the threads.
template <class Body>
double over_shards(const Examples& examples, const Body& body) {
  std::vector<double> sums(examples.shards);
  run_team(examples.shards, [&](Team& team, int shard) {
    sums[shard] = body(team, shard, share(examples.table_rows(), shard, examples.shards));
  });
  return std::accumulate(sums.begin(), sums.end(), 1e-30);
}

}  // namespace

float relearn_variances(const Examples& examples, const Parameters& parameters,
                        const std::function<float(int64_t text)>& squared_duals,
                        std::vector<float>& variances) {
  const Buffer<float> stepped(examples.table_rows()), moved(examples.table_rows());
  const int64_t stride = row_stride(parameters.width);
  const uint32_t* starts = parameters.sparse ? parameters.sparse->starts : nullptr;
  const auto first_of = [=](int64_t row) { return parameters.table + (starts ? starts[row] : row * stride); };

  const double all_stepped = over_shards(examples, [&](Team& team, int shard, Range rows) {
    for (int64_t text = 0; text < examples.size(); ++text) {
      if (text % 256 == 0) team.poll();
      const float squares = squared_duals(text) * examples.norms[text].length_per_weight;
      const Range own = examples.of(text, shard);
      for (int64_t at = own.begin, end = squares > 0 ? own.end : 0; at < end; ++at)
        stepped[examples.rows[at]] += squares;
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) stepped[row] *= variances[row];
    return std::reduce(&stepped[rows.begin], &stepped[rows.end], 0.0);
  });
  const double all_moved = over_shards(examples, [&](Team&, int, Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row)
      moved[row] = std::inner_product(first_of(row), first_of(row + 1), first_of(row), 0.f) / variances[row];
    return std::reduce(&moved[rows.begin], &moved[rows.end], 0.0);
  });
  const auto factor_of = [&, over_mean = float(all_stepped / all_moved)](int64_t row) {
    return 1 + std::min((stepped[row] > 0 ? moved[row] / stepped[row] : 1) * over_mean, kMostAgreement);
  };
  const auto scaled = [&](const Buffer<float>& of_row) {
    return over_shards(examples, [&](Team&, int, Range rows) {
      double sum = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) sum += of_row[row] * factor_of(row);
      return sum;
    });
  };
  const auto keeps_length = float(all_stepped / scaled(stepped));
  const auto keeps_penalty = float(std::sqrt(all_moved / (scaled(moved) * keeps_length)));
  over_shards(examples, [&](Team&, int, Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float factor = factor_of(row) * keeps_length;
      variances[row] *= factor;
      for (float *weight = first_of(row), *end = first_of(row + 1); weight < end; ++weight)
        *weight *= factor * keeps_penalty;
    }
    return 0.0;
  });
  return keeps_penalty;
}

}  // namespace pyaan
