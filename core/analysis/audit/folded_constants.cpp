// What a model computes from its weights alone, an exporter may compute once and store.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/shown_values.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// The entries may move while tensors are computed.
std::vector<std::string> namesIn(const Checkpoint& side, const std::function<bool(const TensorEntry&)>& isWanted) {
    std::vector<std::string> names;
    for (const TensorEntry& entry : side.listing()->tensors) {
        if (isWanted(entry)) names.push_back(entry.name);
    }
    return names;
}

/// Gemma's and Nemotron's norms, but not those of a vision tower, multiply by 1 more than they hold. A graph has either
/// added that to all of them, or adds it as it runs.
void addOnes(Checkpoint& source, ShownValues& shown) {
    const Formula formula("x + 1");
    const std::vector<std::string> norms = namesIn(source, [](const TensorEntry& entry) {
        return entry.name.ends_with("norm.weight") && entry.name.find("vision_") == std::string::npos;
    });
    const auto showsOne = [&](const std::string& name) {
        return !shown.shows(*source.find(name)) &&
               shown.likenessTo(formula, {{"x", *source.find(name)}}) >= kSurelyShown;
    };
    if (2 * std::ranges::count_if(norms, showsOne) <= std::ssize(norms)) return;
    for (const std::string& name : norms) source.compute(name, Computation::Kind::Declared, formula, {}, {});
}

/// T5 scales its last norm's result for a tied head, and a graph may have put the factor into the norm.
void scaleLastNorm(Checkpoint& source, ShownValues& shown) {
    const std::string name = "decoder.final_layer_norm.weight";
    const TensorEntry* norm = source.find(name);
    if (norm == nullptr || shown.shows(*norm)) return;
    const Formula formula("x / sqrt(" + std::to_string(elementCount(norm->shape)) + ")");
    if (shown.likenessTo(formula, {{"x", *norm}}) >= kSurelyShown)
        source.compute(name, Computation::Kind::Declared, formula, {}, {});
}

/// The root of the sum of the squares at each index of an axis.
std::vector<float> lengthsAlong(const Values& values, std::size_t axis) {
    const std::int64_t run = denseStrides(values.shape())[axis];
    std::vector<double> squares(values.shape()[axis]);
    std::vector<float> piece(run * std::ssize(squares));
    for (std::int64_t first = 0; first < values.count(); first += std::ssize(piece)) {
        values.read({first, first + std::ssize(piece)}, piece.data());
        for (std::int64_t i = 0; i < std::ssize(piece); ++i) squares[i / run] += double{piece[i]} * piece[i];
    }
    std::vector<float> lengths(squares.size());
    std::ranges::transform(squares, lengths.begin(), [](double sum) { return static_cast<float>(std::sqrt(sum)); });
    return lengths;
}

/// PyTorch's weight_norm keeps a weight as a direction, and a length for each index of one axis.
void applyWeightNorms(Checkpoint& source, const Checkpoint& target, ShownValues& shown) {
    for (const auto& [ending, lengthEnding] :
         {std::pair<std::string, std::string>("weight_v", "weight_g"), {"original1", "original0"}}) {
        for (const std::string& name :
             namesIn(source, [&end = ending](const TensorEntry& entry) { return entry.name.ends_with(end); })) {
            const TensorEntry* found = source.find(name.substr(0, name.size() - ending.size()) + lengthEnding);
            if (found == nullptr || target.find(found->name) != nullptr || shown.shows(*found)) continue;
            const TensorEntry length = *found;
            const std::optional<Values> direction = tryToOpen({source.find(name)});
            const std::size_t axis = std::ranges::max_element(length.shape) - length.shape.begin();
            if (!direction || length.shape.empty() || direction->shape().size() != length.shape.size() ||
                direction->shape()[axis] != elementCount(length.shape))
                continue;
            source.usedUp.insert(length.name);
            source.compute(name, Computation::Kind::Declared,
                           Formula("x * along(" + std::to_string(axis) + ", length / own_length)"),
                           {{"length", length}, {"own_length", entryOf(lengthsAlong(*direction, axis), length.shape)}},
                           {length.name});
        }
    }
}

/// Transformers 5 stores each expert's gate and up projections apart, and holds them as one stack, each gate first.
void joinExperts(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    std::vector<std::pair<std::string, std::string>> experts;
    for (const auto& [gate, up] : {std::pair<std::string, std::string>(".gate_proj.", ".up_proj."), {".w1.", ".w3."}}) {
        for (const TensorEntry& entry : source.listing()->tensors) {
            const std::size_t at = entry.name.find(gate, std::min(entry.name.find("experts."), entry.name.size()));
            const Shape shape = Piece{&entry}.shape();
            if (at == std::string::npos || shape.size() != 2 || elementCount(shape) == 0) continue;
            const TensorEntry* twin = source.find(std::string(entry.name).replace(at, gate.size(), up));
            if (twin != nullptr && Piece{twin}.shape() == shape && parseInteger(leafOf(entry.name.substr(0, at))))
                experts.emplace_back(entry.name, twin->name);
        }
    }
    const auto joined = [&](const std::pair<std::string, std::string>& expert) {
        Shape shape = Piece{source.find(expert.first)}.shape();
        shape[0] *= 2;
        return combinedRows({*source.find(expert.first), *source.find(expert.second)}, {{{}}, {{.source = 1}}}, shape);
    };
    const auto leadsStack = [&](const std::pair<std::string, std::string>& expert) {
        if (!layerOf(layerOf(expert.first)).ends_with(".0")) return false;
        const TensorEntry both = joined(expert);
        return std::ranges::any_of(target.listing()->tensors, [&](const TensorEntry& stack) {
            const Piece first{&stack, Piece::Part{0, 0, 1}};
            return Piece{&stack}.shape().size() == 3 && first.count() == Piece{&both}.count() &&
                   holdsValuesOf(first, {&both}, cache);
        });
    };
    if (std::ranges::none_of(experts, leadsStack)) return;
    for (const auto& expert : experts) {
        // A fault may lie in either half, so the result bears both names.
        TensorEntry both = joined(expert);
        both.name = fmt::format("{}+{}.weight", layerOf(expert.first), leafOf(layerOf(expert.second)));
        source.add(both);
        source.usedUp.insert({expert.first, expert.second});
        source.compute(both.name, Computation::Kind::Joined, Formula("joined"), {{"joined", both}},
                       {expert.first, expert.second});
    }
}

}  // namespace

void foldConstants(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache) {
    if (source.isGraph()) return;
    ShownValues shown(target, cache);
    applyWeightNorms(source, target, shown);
    joinExperts(source, target, cache);
    if (!target.isGraph()) return;
    const std::string type = config.text({"model_type"}).value_or("");
    if (type.find("gemma") != std::string::npos || type == "nemotron") addOnes(source, shown);
    if (type.ends_with("t5")) scaleLastNorm(source, shown);
}

}  // namespace layoutscope::auditing
