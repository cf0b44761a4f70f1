#include "core/analysis/audit/combined_rows.h"

#include <algorithm>

#include "core/io/reader.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope::auditing {

TensorEntry combinedRows(std::vector<TensorEntry> sources, RowSums sums, const Shape& shape) {
    const std::int64_t width = elementCount(shape) / std::ssize(sums);
    const auto rows = std::make_shared<const RowSums>(std::move(sums));
    return decodedEntry("", DType::Float32, shape, "", [entries = std::move(sources), rows, width, shape] {
        std::vector<Values> values;
        values.reserve(entries.size());
        for (const TensorEntry& entry : entries) values.push_back(Piece{&entry}.values());
        const auto compute = [values, rows, width](std::int64_t first, std::int64_t count, std::byte* bytes) {
            auto* out = reinterpret_cast<float*>(bytes);
            std::fill_n(out, count, 0.0F);
            std::vector<float> run;
            for (std::int64_t done = 0; done < count; done += std::ssize(run)) {
                const auto [row, column] = std::div(first + done, width);
                run.resize(std::min(count - done, width - column));
                for (const RowTerm& term : (*rows)[row]) {
                    const std::int64_t begin = term.row * width + column;
                    values[term.source].read({begin, begin + std::ssize(run)}, run.data());
                    for (std::int64_t i = 0; i < std::ssize(run); ++i) out[done + i] += term.weight * run[i];
                }
            }
        };
        return computedArray(DType::Float32, shape, compute);
    });
}

}  // namespace layoutscope::auditing
