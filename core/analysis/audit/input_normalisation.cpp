// A picture's pixels x become (x - mean) / deviation before the first layer. A converter may keep the subtraction and
// move the division into that layer's filters, and reverse their channels too if the graph is to take BGR.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kColours = 3;

using Colours = std::array<double, kColours>;

bool areSame(const Colours& a, const Colours& b) {
    return std::ranges::equal(a, b, areSameFactor);
}

/// x becomes (x - mean) * scale.
struct Normalisation {
    Colours mean{};
    Colours scale{1, 1, 1};
    std::vector<std::string> constants;    ///< Those with a value for each colour.
    const TensorEntry* filters = nullptr;  ///< Of the layer that follows, in a graph.
};

bool isSame(const Normalisation& a, const Normalisation& b) {
    return areSame(a.mean, b.mean) && areSame(a.scale, b.scale);
}

std::string textOf(const Normalisation& step) {
    const auto& [mean, scale, constants, filters] = step;
    return fmt::format("(x - [{:.4g}, {:.4g}, {:.4g}]) / [{:.4g}, {:.4g}, {:.4g}]", mean[0], mean[1], mean[2],
                       1 / scale[0], 1 / scale[1], 1 / scale[2]);
}

/// Of filters for three colours; empty for any other tensor.
std::optional<std::size_t> colourAxisOf(const TensorEntry& filters) {
    const Shape shape = Piece{&filters}.shape();
    const std::size_t axis = filters.use ? filters.use->axes.find('i') : 1;
    return shape.size() == 4 && axis < shape.size() && shape[axis] == kColours ? std::optional(axis) : std::nullopt;
}

/// Empty unless the graph's first layer takes colours, and a mean is subtracted from them.
std::optional<Normalisation> normalisationIn(const Checkpoint& graph) {
    const auto takesColours = [](const TensorEntry& entry) { return colourAxisOf(entry).has_value(); };
    if (std::ranges::none_of(graph.listing()->tensors, takesColours)) return std::nullopt;
    const std::vector<Chain> chains = chainsInGraph(graph);
    if (chains.size() < 2 || !chains[0].weight.empty() || chains[1].weight.empty()) return std::nullopt;
    Normalisation found{.filters = graph.find(chains[1].weight)};
    for (const ChainLink& link : chains[0].links) {
        const TensorEntry* constant = graph.find(link.name);
        const std::optional<Values> values = tryToOpen({constant});
        if (!values || (values->count() != 1 && values->count() != kColours)) return std::nullopt;
        if (values->count() == kColours) {
            if (!constant->use || !found.filters->use || !feeds(*constant->use, *found.filters->use))
                return std::nullopt;
            found.constants.push_back(link.name);
        }
        for (std::int64_t colour = 0; colour < kColours; ++colour) {
            const double value = values->at(colour % values->count());
            if (link.scales()) {
                found.scale.at(colour) *= link.sign == '*' ? value : 1 / value;
            } else {
                found.mean.at(colour) += (link.sign == '-' ? value : -value) / found.scale.at(colour);
            }
        }
    }
    return takesColours(*found.filters) && found.mean[0] != 0 ? std::optional(found) : std::nullopt;
}

/// For pixels from 0 to 1, and from 0 to 255.
std::vector<Normalisation> normalisationsOf(const std::vector<float>& mean, const std::vector<float>& deviation) {
    std::vector<Normalisation> both;
    for (const double white : {1, 255}) {
        Normalisation& each = both.emplace_back();
        for (std::size_t colour = 0; colour < kColours; ++colour) {
            each.mean.at(colour) = mean[colour] * white;
            each.scale.at(colour) = 1 / (deviation[colour] * white);
        }
    }
    return both;
}

/// Empty if the model's folder states none.
std::vector<Normalisation> normalisationsStatedFor(const ModelConfig& config) {
    const std::filesystem::path file = config.file().parent_path() / "preprocessor_config.json";
    std::error_code unreadable;
    const ModelConfig stated =
        !config.file().empty() && std::filesystem::is_regular_file(file, unreadable) ? ModelConfig(file) : config;
    const std::vector<float> mean = stated.numbers({"image_mean", "pretrained_cfg.mean"});
    const std::vector<float> deviation = stated.numbers({"image_std", "pretrained_cfg.std"});
    if (mean.size() != kColours || deviation.size() != kColours || stated.text({"do_normalize"}) == "false") return {};
    return normalisationsOf(mean, deviation);
}

TensorEntry withColoursReversed(const TensorEntry& filters, std::size_t axis) {
    const Shape shape = Piece{&filters}.shape();
    RowSums rows(elementCount(shape) / denseStrides(shape)[axis]);
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) rows[row] = {{row + kColours - 1 - 2 * (row % kColours)}};
    return combinedRows({filters}, rows, shape);
}

/// False unless the target holds the filters that make up for the difference.
bool fold(Checkpoint& source, Normalisation before, const Normalisation& after, ShownValues& shown) {
    const bool reverses = !areSame(before.mean, after.mean);
    if (reverses) {
        std::ranges::reverse(before.mean);
        std::ranges::reverse(before.scale);
    }
    if (!areSame(before.mean, after.mean)) return false;
    // The graph's own scale is rounded, so one that is nearly the stated one moves nothing.
    std::vector<float> factors(kColours, 1);
    if (!areSame(before.scale, after.scale))
        std::ranges::transform(before.scale, after.scale, factors.begin(), std::divides{});
    const auto isFirst = [&](const TensorEntry* each) { return each == after.filters; };
    for (const TensorEntry& filters : source.listing()->tensors) {
        const std::optional<std::size_t> axis = colourAxisOf(filters);
        if (!axis) continue;
        const Formula formula(fmt::format("{} * along({}, scale)", reverses ? "reversed" : "x", *axis));
        const Checkpoint::Operands operands{
            {"x", filters}, {"reversed", withColoursReversed(filters, *axis)}, {"scale", entryOf(factors)}};
        if (shown.likenessTo(formula, operands, isFirst) <
            std::max(search::kNearlyEqual, shown.likenessTo(Formula("x"), operands, isFirst)))
            continue;
        source.usedUp.insert(before.constants.begin(), before.constants.end());
        source.compute(std::string(filters.name), Computation::Kind::Normalised, formula, operands, before.constants);
        return true;
    }
    return false;
}

}  // namespace

std::optional<CheckedSetting> foldInputNormalisation(Checkpoint& source, Checkpoint& target, const ModelConfig& config,
                                                     LayoutCache& cache) {
    const std::optional<Normalisation> after = target.isGraph() ? normalisationIn(target) : std::nullopt;
    if (!after) return std::nullopt;
    const std::optional<Normalisation> own = source.isGraph() ? normalisationIn(source) : std::nullopt;
    std::vector<Normalisation> stated = own ? std::vector{*own} : normalisationsStatedFor(config);
    // A graph that subtracts ImageNet's mean shows by that alone which deviation and order of colours it needs.
    const bool isAssumed = stated.empty();
    if (isAssumed) stated = normalisationsOf({0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F});
    ShownValues shown(target, cache);
    const auto accountsForIt = [&](const Normalisation& before) {
        return isSame(before, *after) || fold(source, before, *after, shown);
    };
    const bool ok = std::ranges::any_of(stated, accountsForIt);
    // Constants that the source holds too are paired like any others.
    ShownValues inSource(source, cache);
    const auto isInSource = [&](const std::string& name) { return inSource.shows(*target.find(name)); };
    const bool arePaired = own ? areSame(own->mean, after->mean) && (!ok || isSame(*own, *after))
                               : std::ranges::any_of(after->constants, isInSource);
    if ((isAssumed && !ok) || arePaired) return std::nullopt;
    if (ok) target.usedUp.insert(after->constants.begin(), after->constants.end());
    const auto distanceOf = [&](const Normalisation& each) {
        return std::abs(std::log(std::abs(each.mean[0] / after->mean[0])));
    };
    return CheckedSetting{{"normalisation", textOf(std::ranges::min(stated, {}, distanceOf)), isAssumed},
                          {"input.normalisation", textOf(*after)},
                          ok};
}

}  // namespace layoutscope::auditing
