// From a text's scores to its labels and their probabilities.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/scores.h"

namespace pyaan {

// How logits become probabilities: the softmax or the sigmoid of slope * logit + shift.
struct Calibration {
  bool softmax = true;
  float slope = 1, shift = 0;
  // A sigmoid's argument also gains bend * log(1 + logit / knee) where the logit is above 0.
  float bend = 0, knee = 1;

  // In place. The logits need room up to padded(classes).
  void apply(float* logits, int64_t classes) const;
};

// It calibrates only the scores that are asked for.
class Answer {
 public:
  // With no `pending` calibration, the scores are given as they are.
  Answer(Scores& given, const Calibration* pending);

  float calibrated(float score) const;
  void copy_all(float* out, int64_t classes);
  // The lowest score that reaches the probability.
  float bar_for(float probability) const;
  // Best first: the `least` best labels, and up to `most` if they reach the bar. It lasts until the next
  // call.
  const std::vector<Scored>& best(int64_t least, int64_t most, float bar);

  Scores& scores;

 private:
  void calibrate(float* values, int64_t count) const;

  const Calibration* pending_;
  float log_total_ = 0;
};

}  // namespace pyaan
