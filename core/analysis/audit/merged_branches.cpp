// RepVGG and its kin train several filters and a BatchNorm side by side, and add them into one filter to deploy it.

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/shown_values.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

constexpr std::size_t kMostBranches = 8;
constexpr std::int64_t kMostTaps = 1024;
constexpr std::int64_t kMostChannelPairs = 1 << 24;

/// Each is a folded filter, or the scale of a BatchNorm that takes the input as it is. The widest filter is first.
using Branches = std::vector<TensorEntry>;

/// "b." for the filters "b.conv_kxk.0.conv.weight" and "b.rbr_1x1.conv.weight", and for the scale "b.identity.weight".
std::string moduleOf(const TensorEntry& entry) {
    std::string branch = layerOf(entry.name);
    if (entry.shape.size() > 1) branch = layerOf(branch);
    if (entry.shape.size() > 1 && parseInteger(leafOf(branch))) branch = layerOf(branch);
    return scopeOf(branch);
}

/// Whether each has the first one's channels, and fits in the middle of its taps.
bool areParallel(const Branches& branches) {
    const Shape& widest = branches[0].shape;
    const auto fits = [&](const TensorEntry& each) {
        const Shape& own = each.shape;
        const auto isCentred = [&](std::size_t axis) {
            return own[axis] <= widest[axis] && (widest[axis] - own[axis]) % 2 == 0;
        };
        return own[0] == widest[0] && (own.size() == 1 || (own[1] == widest[1] && isCentred(2) && isCentred(3)));
    };
    return branches.size() > 1 && branches.size() <= kMostBranches && widest.size() == 4 &&
           widest[2] * widest[3] <= kMostTaps && widest[0] * widest[1] <= kMostChannelPairs &&
           std::ranges::all_of(branches, fits);
}

/// A branch as a filter of the widest one's shape.
TensorEntry widened(const TensorEntry& branch, const Shape& widest) {
    const Shape own = branch.shape.size() == 1 ? Shape{widest[0], widest[1], 1, 1} : branch.shape;
    const std::int64_t taps = own[2] * own[3];
    const std::int64_t allTaps = widest[2] * widest[3];
    TensorEntry filter = branch;
    if (branch.shape.size() == 1) {
        // Each output takes its own input, counted within its group.
        std::vector<float> identity(own[0] * own[1]);
        for (std::int64_t output = 0; output < own[0]; ++output) identity[output * own[1] + output % own[1]] = 1;
        filter = formulaEntry(Formula("x * scale"), {{"x", entryOf(identity, own)}, {"scale", branch}}, own);
    }
    if (taps == allTaps) return filter;
    std::vector<float> places(taps * allTaps);
    for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t row = tap / own[3] + (widest[2] - own[2]) / 2;
        places[tap * allTaps + row * widest[3] + tap % own[3] + (widest[3] - own[3]) / 2] = 1;
    }
    const TensorEntry byTap = formulaEntry(Formula("x"), {{"x", filter}}, {own[0] * own[1], taps});
    const TensorEntry padded =
        formulaEntry(Formula("x @ places"), {{"x", byTap}, {"places", entryOf(places, {taps, allTaps})}},
                     {own[0] * own[1], allTaps});
    return formulaEntry(Formula("x"), {{"x", padded}}, widest);
}

struct Sum {
    explicit Sum(const std::vector<TensorEntry>& terms) {
        for (std::size_t i = 0; i < terms.size(); ++i) {
            const std::string symbol = i == 0 ? "x" : fmt::format("branch{}", i);
            operands[symbol] = i == 0 || terms[0].shape.size() == 1 ? terms[i] : widened(terms[i], terms[0].shape);
            formula += i == 0 ? symbol : " + " + symbol;
        }
    }

    std::string formula;
    Checkpoint::Operands operands;
};

void addUp(Checkpoint& source, const std::vector<TensorEntry>& terms) {
    std::vector<std::string> inputs;
    for (std::size_t i = 1; i < terms.size(); ++i) source.usedUp.insert(inputs.emplace_back(terms[i].name));
    const Sum sum(terms);
    source.compute(terms[0].name, Computation::Kind::Summed, Formula(sum.formula), sum.operands, inputs);
}

}  // namespace

void mergeBranches(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    if (source.isGraph()) return;
    std::map<std::string, Branches> modules;
    for (const auto& [weight, bias] : source.foldedBiases) {
        const TensorEntry& entry = *source.find(weight);
        if ((entry.shape.size() == 1 || entry.shape.size() == 4) && elementCount(entry.shape) > 0)
            modules[moduleOf(entry)].push_back(entry);
    }
    ShownValues shown(target, cache);
    std::vector<Branches> lost;
    bool isAnyShown = false;
    for (auto& [module, branches] : modules) {
        std::ranges::stable_sort(branches, std::greater{}, [](const TensorEntry& each) {
            return std::pair(each.shape.size(), elementCount(each.shape));
        });
        const auto isKept = [&](const TensorEntry& each) { return shown.shows(each); };
        if (!areParallel(branches) || std::any_of(branches.begin() + 1, branches.end(), isKept)) continue;
        const Sum sum(branches);
        isAnyShown = isAnyShown || shown.likenessTo(Formula(sum.formula), sum.operands) >
                                       std::max(kSurelyShown, shown.likenessTo(Formula("x"), sum.operands));
        // A module that is too damaged to show anything follows the others.
        lost.push_back(branches);
    }
    for (const Branches& branches : isAnyShown ? lost : std::vector<Branches>{}) {
        std::vector<TensorEntry> biases;
        for (const TensorEntry& branch : branches) biases.push_back(*source.find(source.foldedBiases.at(branch.name)));
        addUp(source, branches);
        addUp(source, biases);
    }
}

}  // namespace layoutscope::auditing
