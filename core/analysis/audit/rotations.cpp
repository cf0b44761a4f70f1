// A skew matrix Q gives the rotation (I - Q) / (I + Q), or by default the start of the series I + 2 Q + 2 Q^2 + ...

#include "core/analysis/audit/rotations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {
namespace {

/// The work grows with the cube of a block's side.
constexpr std::int64_t kLargestSide = 1024;
constexpr std::int64_t kMostRotationElems = 1 << 24;
constexpr double kMostSeriesTerms = 32;

struct Square {
    explicit Square(std::int64_t extent, double diagonal = 0) : side(extent), cells(extent * extent) {
        for (std::int64_t i = 0; i < side; ++i) at(i, i) = diagonal;
    }

    double& at(std::int64_t row, std::int64_t column) { return cells[row * side + column]; }
    void addToRow(std::int64_t row, double factor, const Square& source, std::int64_t sourceRow) {
        for (std::int64_t i = 0; i < side; ++i) at(row, i) += factor * source.cells[sourceRow * side + i];
    }
    void add(double factor, const Square& source) {
        for (std::int64_t row = 0; row < side; ++row) addToRow(row, factor, source, row);
    }

    std::int64_t side;
    std::vector<double> cells;
};

/// By elimination, which needs no pivoting: I + Q is positive definite.
Square cayleyOf(const Square& skew) {
    Square divisor(skew.side, 1);
    Square result(skew.side, 1);
    divisor.add(1, skew);
    result.add(-1, skew);
    for (std::int64_t pivot = 0; pivot < skew.side; ++pivot) {
        for (std::int64_t row = 0; row < skew.side; ++row) {
            const double factor = ((row == pivot ? 1 : 0) - divisor.at(row, pivot)) / divisor.at(pivot, pivot);
            divisor.addToRow(row, factor, divisor, pivot);
            result.addToRow(row, factor, result, pivot);
        }
    }
    return result;
}

/// From three terms up, PEFT goes at least to the cube, and does not double its last term.
Square seriesOf(Square skew, int terms) {
    const int last = terms > 2 ? std::max(terms - 1, 3) : terms - 1;
    Square result(skew.side, 1);
    Square power = result;
    for (int exponent = 1; exponent <= last; ++exponent) {
        Square next(skew.side);
        for (std::int64_t row = 0; row < skew.side; ++row) {
            for (std::int64_t k = 0; k < skew.side; ++k) next.addToRow(row, skew.at(row, k), power, k);
        }
        power = std::move(next);
        result.add(exponent == last && terms > 2 ? 1 : 2, power);
    }
    return result;
}

}  // namespace

std::optional<TensorEntry> rotationsOf(const TensorEntry& stored, const ModelConfig& config, bool transposed) {
    const std::optional<Values> values = stored.shape.size() == 2 ? tryToOpen({&stored}) : std::nullopt;
    if (!values) return std::nullopt;
    const std::int64_t blocks = stored.shape[0];
    const std::int64_t side = std::lround(std::sqrt(2 * stored.shape[1]) + 0.5);
    if (side > kLargestSide || side * (side - 1) != 2 * stored.shape[1] || blocks > kMostRotationElems / side / side)
        return std::nullopt;
    // The constrained form shortens each skew matrix to this length.
    const double longest =
        config.text({"coft"}) == "true" ? config.number({"eps"}).value_or(0) / std::sqrt(blocks) : HUGE_VAL;
    const double terms =
        std::fmax(1, std::fmin(config.number({"num_cayley_neumann_terms"}).value_or(5), kMostSeriesTerms));
    std::vector<float> rotations;
    std::vector<double> upper(stored.shape[1]);
    for (std::int64_t first = 0; first < values->count(); first += std::ssize(upper)) {
        values->read({first, first + std::ssize(upper)}, upper.data());
        const double length = std::sqrt(2 * std::inner_product(upper.begin(), upper.end(), upper.begin(), 0.0));
        const double factor = (length > longest ? longest / length : 1) * (transposed ? -1 : 1);
        Square skew(side);
        auto next = upper.begin();
        for (std::int64_t i = 0; i < side; ++i) {
            for (std::int64_t j = i + 1; j < side; ++j) skew.at(j, i) = -(skew.at(i, j) = factor * *next++);
        }
        const Square rotation =
            config.text({"use_cayley_neumann"}) == "false" ? cayleyOf(skew) : seriesOf(skew, static_cast<int>(terms));
        for (const double cell : rotation.cells) rotations.push_back(static_cast<float>(cell));
    }
    TensorEntry entry = entryOf(rotations, {blocks * side, side});
    entry.name = stored.name;
    return entry;
}

}  // namespace layoutscope::auditing
