#include "core/analysis/audit/fourier_positions.h"

#include <cmath>
#include <numbers>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

/// The features are held in memory.
constexpr std::int64_t kMostFeatures = 1 << 22;

/// [places, width]. Half of a row describes the place's height, and the rest its column: as a share of a full turn,
/// slowed ever more, and in turn its sine and its cosine.
TensorEntry featuresOf(std::int64_t rows, std::int64_t columns, std::int64_t width) {
    const std::int64_t half = width / 2;
    std::vector<float> features;
    for (std::int64_t place = 0; place < rows * columns; ++place) {
        for (const auto& [index, extent] : {std::pair(place / columns, rows), {place % columns, columns}}) {
            const double angle =
                2 * std::numbers::pi * static_cast<double>(index + 1) / (static_cast<double>(extent) + 1e-6);
            for (std::int64_t i = 0; i < half; ++i) {
                const double slowed = angle / std::pow(1e4, static_cast<double>(i - i % 2) / static_cast<double>(half));
                features.push_back(static_cast<float>(i % 2 == 0 ? std::sin(slowed) : std::cos(slowed)));
            }
        }
    }
    return entryOf(features, {rows * columns, width});
}

}  // namespace

bool projectFourierPositions(Checkpoint& source, const TensorEntry& weight, const TensorEntry& constant,
                             LayoutCache& cache) {
    const TensorEntry* bias = source.find(scopeOf(weight.name) + "bias");
    const Shape& shape = constant.shape;
    if (bias == nullptr || !constant.use || constant.use->role != ConstantRole::Operand || shape.size() != 3 ||
        shape[0] != 1 || shape[2] != weight.shape[0])
        return false;
    const std::int64_t width = elementCount(weight.shape) / weight.shape[0];
    const std::string biasName = bias->name;
    const Formula formula("features @ transpose(x) + along(1, bias)");
    for (std::int64_t rows = 1; rows <= shape[1] && width % 2 == 0 && shape[1] <= kMostFeatures / width; ++rows) {
        if (shape[1] % rows != 0) continue;
        const Checkpoint::Operands operands{
            {"x", weight}, {"bias", *bias}, {"features", featuresOf(rows, shape[1] / rows, width)}};
        const TensorEntry projected = formulaEntry(formula, operands, shape);
        const std::optional<Values> values = tryToOpen({&projected});
        const std::optional<Values> held = values ? tryToOpen({&constant}) : std::nullopt;
        if (!held || likenessOf(*values, sampleOf(*values, search::kQuickSample), *held, cache, false) < kUnchanged)
            continue;
        source.usedUp.insert(biasName);
        source.compute(weight.name, Computation::Kind::LookedUp, formula, operands, {biasName}, shape);
        return true;
    }
    return false;
}

}  // namespace layoutscope::auditing
