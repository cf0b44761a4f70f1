#pragma once

// Weights for tests, and what converters do to them, in plain loops.

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "tests/support/sample_files.h"

namespace layoutscope {

struct Weights {
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::vector<float> values;

    static Weights random(std::int64_t rows, std::int64_t columns, unsigned seed) {
        std::mt19937 engine(seed);
        Weights weights{rows, columns, std::vector<float>(rows * columns)};
        for (float& value : weights.values) value = static_cast<float>(engine() % 20001) / 10000 - 1;
        return weights;
    }

    [[nodiscard]] Weights transposed() const {
        Weights result{columns, rows, values};
        for (std::int64_t i = 0; i < rows * columns; ++i) result.values[i % columns * rows + i / columns] = values[i];
        return result;
    }

    /// Within each head, the two halves of the rows are interleaved.
    [[nodiscard]] Weights rotary(int heads) const {
        Weights result = *this;
        const std::int64_t size = rows / heads;
        for (std::int64_t row = 0; row < rows; ++row) {
            const std::int64_t source = row / size * size + row % 2 * (size / 2) + row % size / 2;
            std::copy_n(&values[source * columns], columns, &result.values[row * columns]);
        }
        return result;
    }

    [[nodiscard]] Weights above(const Weights& lower) const {
        Weights result{rows + lower.rows, columns, values};
        result.values.insert(result.values.end(), lower.values.begin(), lower.values.end());
        return result;
    }

    [[nodiscard]] SampleTensor named(const std::string& name) const {
        return {name, "F32", {rows, columns}, bytesOf(values)};
    }

    [[nodiscard]] SampleTensor vector(const std::string& name) const {
        return {name, "F32", {rows * columns}, bytesOf(values)};
    }

    /// As int8 with a scale for each block, and then those scales, as `name` and `name`_scale.
    [[nodiscard]] std::vector<SampleTensor> asScaledInt8(const std::string& name, int blockRows,
                                                         int blockColumns) const {
        const Shape blocks{(rows + blockRows - 1) / blockRows, (columns + blockColumns - 1) / blockColumns};
        std::vector<float> scales(blocks[0] * blocks[1]);
        const auto scaleOf = [&](std::int64_t i) -> float& {
            return scales[i / columns / blockRows * blocks[1] + i % columns / blockColumns];
        };
        for (std::int64_t i = 0; i < rows * columns; ++i) scaleOf(i) = std::max(scaleOf(i), std::abs(values[i]) / 127);
        std::string levels;
        for (std::int64_t i = 0; i < rows * columns; ++i)
            levels += static_cast<char>(std::lround(values[i] / scaleOf(i)));
        return {{name, "I8", {rows, columns}, levels}, {name + "_scale", "F32", blocks, bytesOf(scales)}};
    }

    /// With a step of 1/8, so that values near 1 are a whole step above the top level.
    [[nodiscard]] SampleTensor asQ4(const std::string& name) const {
        const auto level = [&](std::size_t i) {
            return std::min(15, static_cast<int>(std::lround(values[i] * 8)) + 8);
        };
        std::string blocks;
        for (std::size_t block = 0; block < values.size(); block += 32) {
            blocks += bytesOf<std::uint16_t>({0x3000});
            for (std::size_t i = block; i < block + 16; ++i) blocks += static_cast<char>(level(i) | level(i + 16) << 4);
        }
        return {name, "Q4_0", {rows, columns}, blocks};
    }
};

/// Three layers of a Llama's queries and keys, with 4 and 2 heads. The conversion permutes the keys for `keyHeads`.
struct SmallLlama {
    std::vector<SampleTensor> original;
    std::vector<SampleTensor> converted;

    explicit SmallLlama(int keyHeads = 2) {
        for (unsigned layer = 0; layer < 3; ++layer) {
            const std::string from = "model.layers." + std::to_string(layer) + ".self_attn.";
            const std::string to = "blk." + std::to_string(layer) + ".attn_";
            const Weights queries = Weights::random(32, 32, layer);
            const Weights keys = Weights::random(16, 32, 10 + layer);
            original.insert(original.end(),
                            {queries.named(from + "q_proj.weight"), keys.named(from + "k_proj.weight")});
            converted.insert(converted.end(),
                             {queries.rotary(4).asQ4(to + "q.weight"), keys.rotary(keyHeads).asQ4(to + "k.weight")});
        }
    }

    [[nodiscard]] std::string gguf() const {
        return ggufFile(converted, {{"llama.attention.head_count", 4}, {"llama.attention.head_count_kv", 2}});
    }
};

}  // namespace layoutscope
