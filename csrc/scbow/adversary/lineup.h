// The question that both source adversaries answer: which of these candidates did the text come from?
//
// A cell is a source together with a label. A text's lineup is its own cell and those of a few random texts
// with the same label. The label is thus no clue, chance is ln(kLineup) on any data, and the work for a text
// does not grow with the number of sources.
#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"

namespace pyaan {

constexpr int kLineup = 16;
constexpr int32_t kNoCell = -1;

struct Cells {
  std::vector<int32_t> of_text;  // kNoCell for a text that the adversary does not see
  std::vector<int32_t> label;    // per cell

  int64_t size() const { return int64_t(label.size()); }
  // Throws unless the cells fit this many texts and classes.
  void validate(int64_t texts, int64_t classes) const;
};

struct Lineup {
  int32_t cells[kLineup];  // The true one is first.
  float probabilities[kLineup];

  // Scores the cells by their rows of `weights` [cells, width], and returns the loss of that guess.
  float guess(const float* weights, int64_t width, const float* view);
  float error(int place) const { return probabilities[place] - (place == 0); }
  // The gradient by the view, of the guess's loss or of its distance from an even guess.
  void loss_gradient(const float* weights, int64_t width, float* out) const;
  void confusion_gradient(const float* weights, int64_t width, float* out) const;
};

class Lineups {
 public:
  Lineups(const Cells& cells, int64_t classes);
  void draw(int32_t cell, int32_t label, Random random, Lineup& out) const;

 private:
  std::vector<int64_t> starts_;  // [classes + 1]
  std::vector<int32_t> pool_;    // each text's cell, by label
};

}  // namespace pyaan
