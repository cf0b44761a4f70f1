// Some models make their table of positions in code, so their checkpoints lack it. A graph holds it like any weight.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/model_config.h"
#include "core/io/reader.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope::auditing {
namespace {

/// Each row holds the sines of a position's angles, and then their cosines.
enum class Waves {
    Marian,
    Fairseq  ///< Its slowest wave turns by just 1e-4. The row of the padding token is zero, and it has two rows more.
};

std::optional<Waves> wavesOf(const std::string& modelType) {
    static const std::map<std::string, Waves> kByModelType{
        {"marian", Waves::Marian},    {"pegasus", Waves::Marian},         {"m2m_100", Waves::Fairseq},
        {"nllb-moe", Waves::Fairseq}, {"speech_to_text", Waves::Fairseq}, {"xglm", Waves::Fairseq}};
    return kByModelType.contains(modelType) ? std::optional(kByModelType.at(modelType)) : std::nullopt;
}

TensorEntry tableOf(Waves waves, const Shape& shape, std::optional<double> paddingRow) {
    constexpr double kBase = 1e4;
    const std::int64_t half = shape[1] / 2;
    const auto steps = static_cast<double>(waves == Waves::Marian ? half : half - 1);
    const auto compute = [=](std::int64_t first, std::int64_t count, std::byte* bytes) {
        for (float& value : std::span(reinterpret_cast<float*>(bytes), count)) {
            const auto [row, column] = std::div(first++, 2 * half);
            const auto position = static_cast<double>(row);
            const double angle = position * std::pow(kBase, -static_cast<double>(column % half) / steps);
            value = static_cast<float>(column < half ? std::sin(angle) : std::cos(angle));
            if (waves == Waves::Fairseq && position == paddingRow) value = 0;
        }
    };
    return decodedEntry("", DType::Float32, shape, "", [=] { return computedArray(DType::Float32, shape, compute); });
}

}  // namespace

void addSinusoids(Checkpoint& source, const Checkpoint& target, const ModelConfig& config) {
    /// So many positions add as much error to an angle as float32 arithmetic is allowed.
    constexpr double kRowsPerRounding = 32;
    const std::optional<Waves> waves = wavesOf(config.text({"model_type"}).value_or(""));
    if (!waves || source.isGraph()) return;
    for (const TensorEntry& table : target.listing()->tensors) {
        const Shape shape = Piece{&table}.shape();
        if (!table.use || table.use->axes != "ec" || shape.size() != 2 || shape[1] < 4 || shape[1] % 2 != 0) continue;
        const auto givesItsLength = [&](const char* key) {
            return config.number({key}) == static_cast<double>(shape[0] - (waves == Waves::Fairseq ? 2 : 0));
        };
        const auto isStoredSo = [&](const TensorEntry& own) {
            return own.shape == shape && exportConvention().tableKindOf(own.name);
        };
        if (config.number({"d_model"}) != static_cast<double>(shape[1]) ||
            std::ranges::none_of(std::array{"max_position_embeddings", "max_source_positions", "max_target_positions"},
                                 givesItsLength) ||
            std::ranges::any_of(source.listing()->tensors, isStoredSo))
            continue;
        TensorEntry expected = tableOf(*waves, shape, config.number({"pad_token_id"}));
        expected.name = "sinusoids.weight";
        for (int number = 2; source.find(expected.name) != nullptr; ++number)
            expected.name = fmt::format("sinusoids{}.weight", number);
        source.add(expected);
        source.compute(expected.name, Computation::Kind::FromConfig, Formula("x * 1"), {}, {});
        // float32 rounds an angle by more as the position grows. A narrower type rounds only the results.
        source.noteCancelling(expected.name,
                              table.dtype == DType::Float32 ? 1 + static_cast<double>(shape[0]) / kRowsPerRounding : 1);
        source.partners[expected.name] = table.name;
    }
}

}  // namespace layoutscope::auditing
