#pragma once

#include "tests/support/sample_files.h"

namespace layoutscope {

/// Writes `model.safetensors` and its faultless conversion `converted.gguf`, which records 2 attention heads.
/// The rows of q are permuted for those heads, gate and up lie side by side, the head is transposed, and
/// `rope.inv_freq` is left out. With `renamesHead`, the head has a name that no convention expects.
inline void writeSampleCheckpoints(const ScratchFolder& folder, bool renamesHead = false) {
    // A matrix of `rows` by `columns`, whose values are those at `position(row, column)` of an irregular sequence.
    const auto matrix = [](const char* name, int rows, int columns, const auto& position) {
        std::vector<float> values;
        for (int at = 0; at < rows * columns; ++at) {
            const int n = position(at / columns, at % columns);
            values.push_back(static_cast<float>(n * n % 1009 - 504) / 64);
        }
        return SampleTensor{name, "F32", {rows, columns}, bytesOf(values)};
    };
    const auto q = [](int row, int column) { return 40 + row * 6 + column; };
    const auto gate = [](int row, int column) { return 100 + row * 3 + column; };
    const auto up = [](int row, int column) { return 200 + row * 3 + column; };
    const auto head = [](int row, int column) { return 300 + row * 7 + column; };
    const auto frequencies = [](int /*row*/, int column) { return 400 + column; };
    folder.write("model.safetensors",
                 safetensorsFile({matrix("layers.0.q.weight", 8, 6, q), matrix("layers.0.gate.weight", 8, 3, gate),
                                  matrix("layers.0.up.weight", 8, 3, up), matrix("head.weight", 5, 7, head),
                                  matrix("rope.inv_freq", 1, 4, frequencies)}));

    static constexpr int kRotaryRows[] = {0, 2, 1, 3, 4, 6, 5, 7};
    const auto rotary = [&](int row, int column) { return q(kRotaryRows[row], column); };
    const auto gateUp = [&](int row, int column) { return column < 3 ? gate(row, column) : up(row, column - 3); };
    const auto transposed = [&](int input, int output) { return head(output, input); };
    folder.write("converted.gguf",
                 ggufFile({matrix("blk.0.q.weight", 8, 6, rotary), matrix("blk.0.gate_up.weight", 8, 6, gateUp),
                           matrix(renamesHead ? "last.weight" : "output.weight", 7, 5, transposed)},
                          {{"toy.attention.head_count", 2}}));
}

/// A convention for those files that uses every key.
inline constexpr const char* kSampleConvention = R"json({
  "version": 1,
  "summary": "Ours to theirs.",
  "exact_names": true,
  "sizes": {"heads": ["absent.key", "*.attention.head_count"], "halves": 2},
  "ignore": ["*.inv_freq"],
  "rules": [
    {"reference": "layers.{n}.q.weight", "other": "blk.{n}.q.weight",
     "layout": "(h two d) ... -> (h d two) ..., h=={heads}, two=={halves}"},
    {"reference": ["layers.{n}.gate.weight", "layers.{n}.up.weight"], "other": "blk.{n}.gate_up.weight",
     "layout": ["plain", "plain"], "axis": 1},
    {"reference": "*/head.weight", "other": "output.weight", "layout": "a b -> b a"},
    {"reference": "optimizer.*", "other": null}
  ]
})json";

}  // namespace layoutscope
