#pragma once

// A round-to-nearest quantiser, and the packers of GPTQ and AWQ, in plain loops and without the product's code.

#include "tests/support/sample_files.h"

namespace layoutscope::samples {

/// A matrix [rows, columns] as (code − zero) · scale. Scales and zeros are [rows, groups].
struct GroupedWeight {
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    int bits = 4;
    std::int64_t groupSize = 0;
    std::vector<int> codes;
    std::vector<int> zeros;
    std::vector<float> scales;
    std::vector<int> groupOfColumn;

    [[nodiscard]] std::int64_t groups() const { return (columns + groupSize - 1) / groupSize; }
    [[nodiscard]] std::vector<float> values() const;
};

struct Grouping {
    int bits = 4;
    std::int64_t groupSize = 32;
    bool symmetric = false;
    bool shuffled = false;  ///< The columns of a group lie far apart, as under GPTQ's activation order.
};

[[nodiscard]] GroupedWeight quantisedInGroups(const std::vector<float>& values, std::int64_t rows, const Grouping& how);

/// Each run of `count` numbers as a stream of `bits` each, from the lowest bit, padded to whole 32-bit words.
[[nodiscard]] std::string packedStreams(const std::vector<int>& numbers, std::int64_t count, int bits);

template <typename T>
[[nodiscard]] std::vector<T> transposedMatrix(const std::vector<T>& matrix, std::int64_t rows) {
    const std::int64_t columns = std::ssize(matrix) / rows;
    std::vector<T> result(matrix.size());
    for (std::int64_t i = 0; i < rows * columns; ++i) result[i % columns * rows + i / columns] = matrix[i];
    return result;
}

/// The same as packedStreams(), for streams that run down the columns of a matrix.
[[nodiscard]] std::string packedDownColumns(const std::vector<int>& matrix, std::int64_t rows, int bits);

/// `layer`.qweight, qzeros, scales and g_idx, in that order. Scales are float32.
[[nodiscard]] std::vector<SampleTensor> gptqTensors(const std::string& layer, const GroupedWeight& weight,
                                                    int version = 1);
/// `layer`.qweight, qzeros and scales. @pre The weight has 4 bits, is not shuffled, and its rows are a multiple of 8.
[[nodiscard]] std::vector<SampleTensor> awqTensors(const std::string& layer, const GroupedWeight& weight);

/// The text of a config.json. `settings` are more members of its quantization_config.
[[nodiscard]] std::string quantisationConfig(const std::string& method, const std::string& settings = "");
[[nodiscard]] std::string gptqConfig(const GroupedWeight& weight, int version = 1);
[[nodiscard]] std::string awqConfig(const GroupedWeight& weight);

}  // namespace layoutscope::samples
