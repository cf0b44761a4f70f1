#include "core/io/graph.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/text.h"
#include "core/io/graph_branches.h"
#include "core/io/names.h"
#include "core/io/wiring.h"

namespace layoutscope {
namespace {

/// Every constant of a node has a copy of its names, so a file must not choose their length.
constexpr std::size_t kLongestName = 256;

/// The use of a value whose rank may not be known yet.
struct ValueUse {
    std::size_t node = 0;
    ConstantRole role = ConstantRole::Operand;
    std::string axes;
    bool onlyIfVector = false;

    [[nodiscard]] bool isSpecific() const { return role != ConstantRole::Operand && role != ConstantRole::Setting; }
};

/// A letter for each of `rank` axes, or empty if the pattern does not suit that rank.
std::string axesOfRank(std::string pattern, std::size_t rank) {
    constexpr std::string_view kKernelAxes = "dhw";
    if (const std::size_t star = pattern.find('*'); star != std::string::npos && rank >= pattern.size()) {
        const std::size_t count = std::min(rank + 1 - pattern.size(), kKernelAxes.size());
        pattern.replace(star, 1, kKernelAxes.substr(kKernelAxes.size() - count));
    }
    return pattern.size() == rank && pattern.find('*') == std::string::npos ? pattern : "";
}

/// The axes of a node's first input, given those of its result.
std::string axesBefore(const GraphNode& node, const std::string& after) {
    if (node.passing != Passing::Transposed) return node.passing == Passing::SameAxes ? after : "";
    if (node.permutation.empty())
        return after.find('*') == std::string::npos ? std::string(after.rbegin(), after.rend()) : "";
    const std::string letters = axesOfRank(after, node.permutation.size());
    std::string before(letters.size(), ' ');
    for (std::size_t axis = 0; axis < letters.size(); ++axis) {
        const std::int64_t source = node.permutation[axis];
        if (source < 0 || source >= std::ssize(before) || before[source] != ' ') return "";
        before[source] = letters[axis];
    }
    return before;
}

ConstantRole roleOf(const TensorEntry& entry, const ValueUse& use) {
    const bool counts = entry.dtype && !isFloat(*entry.dtype) && !entry.quantised &&
                        (bitsOf(*entry.dtype) >= 32 || entry.dtype == DType::Bool);
    if (counts && (use.onlyIfVector || use.role == ConstantRole::Operand || use.role == ConstantRole::Weight))
        return ConstantRole::Setting;
    const bool isVector = std::ranges::count_if(entry.shape, [](std::int64_t extent) { return extent != 1; }) == 1;
    return use.onlyIfVector && !isVector ? ConstantRole::Operand : use.role;
}

void markTurns(std::span<const GraphNode> nodes, const Listing& listing, Wiring& wiring) {
    std::unordered_set<std::int64_t> fixed;
    const auto isFixed = [&](const GraphInput& input) {
        return input.value < std::ssize(listing.tensors) || fixed.contains(input.value);
    };
    for (const GraphNode& node : nodes) {
        if (node.input(0) != kNoValue && std::ranges::all_of(node.inputs, isFixed))
            fixed.insert(node.outputs.begin(), node.outputs.end());
    }
    for (std::int64_t order = std::ssize(nodes); order-- > 0;) {
        Wiring::Operator& step = wiring.operators[order];
        const bool waits = !step.readers.empty() && fixed.contains(nodes[order].outputs[0]);
        step.turn = waits ? wiring.operators[step.readers[0]].turn : order;
    }
}

Wiring wiringOf(std::span<const GraphNode> nodes, const Listing& listing) {
    struct Origin {
        bool isConstant = false;
        std::int64_t number = 0;
    };
    std::unordered_map<std::int64_t, Origin> origins;
    for (std::int64_t value = 0; value < std::ssize(listing.tensors); ++value) origins[value] = {true, value};
    Wiring wiring{std::vector<Wiring::Operator>(nodes.size()),
                  std::vector<std::vector<Wiring::Use>>(listing.tensors.size())};
    for (std::int64_t order = 0; order < std::ssize(nodes); ++order) {
        const GraphNode& node = nodes[order];
        std::vector<std::string>& names = wiring.operators[order].names;
        names.emplace_back(node.name.substr(0, kLongestName));
        for (const std::string_view name : node.outputNames) names.emplace_back(name.substr(0, kLongestName));
        wiring.operators[order].op = node.op.substr(0, kLongestName);
        GraphNode& kept = wiring.operators[order].node = node;
        kept.op = kept.name = {};
        kept.outputNames.clear();
        if (node.passing != Passing::Consumed) {
            const auto origin = origins.find(node.input(0));
            if (origin != origins.end() && !node.outputs.empty()) origins.emplace(node.outputs[0], origin->second);
            continue;
        }
        for (const auto& [value, meaning, factor, shape] : node.inputs) {
            const auto origin = origins.find(value);
            if (origin == origins.end()) continue;
            const auto [isConstant, number] = origin->second;
            if (!isConstant) {
                std::vector<std::int64_t>& readers = wiring.operators[number].readers;
                if (readers.empty() || readers.back() != order) readers.push_back(order);
            } else {
                const ValueUse use{.role = meaning.role, .onlyIfVector = meaning.onlyIfVector};
                wiring.operators[order].constants.push_back({number, roleOf(listing.tensors[number], use)});
                wiring.uses[number].push_back({order, factor});
            }
        }
        for (const std::int64_t output : node.outputs) origins.emplace(output, Origin{false, order});
    }
    markTurns(nodes, listing, wiring);
    markBranches(nodes, listing, wiring);
    return wiring;
}

}  // namespace

std::string_view nameOf(ConstantRole role) {
    constexpr std::array kNames{"weight", "bias", "mean", "variance", "scale", "zero_point", "operand", "setting"};
    return kNames.at(static_cast<std::size_t>(role));
}

OperatorTable::OperatorTable(const std::vector<OperatorMeaning>& rows) {
    for (const OperatorMeaning& row : rows) {
        for (const std::string_view op : split(row.ops, ' ')) m_rows.emplace(op, row);
    }
}

void OperatorTable::describe(GraphNode& node) const {
    node.elementwise = elementwiseNamed(node.op);
    const auto found = m_rows.find(node.op);
    if (found == m_rows.end()) return;
    const OperatorMeaning& row = found->second;
    node.passing = row.passing;
    for (std::size_t i = 0; i < std::min(node.inputs.size(), row.inputs.size()); ++i)
        node.inputs[i].meaning = row.inputs[i];
}

void recordUses(std::span<const GraphNode> nodes, std::span<const PartOfWeight> parts, Listing& listing) {
    // Backwards, so that a result's use is known before the node that made it. A cycle in a damaged file does no harm.
    std::unordered_map<std::int64_t, ValueUse> uses;
    for (std::size_t order = nodes.size(); order-- > 0;) {
        const GraphNode& node = nodes[order];
        for (std::size_t place = node.inputs.size(); place-- > 0;) {
            const auto& [value, meaning, factor, shape] = node.inputs[place];
            ValueUse use{order, meaning.role, std::string(meaning.axes), meaning.onlyIfVector};
            const bool passed = place == 0 && node.passing != Passing::Consumed && !node.outputs.empty();
            if (const auto later = passed ? uses.find(node.outputs[0]) : uses.end(); later != uses.end()) {
                use = later->second;
                use.axes = axesBefore(node, use.axes);
            }
            if (value == kNoValue) continue;
            ValueUse& kept = uses.try_emplace(value, use).first->second;
            if (std::pair(!use.isSpecific(), use.node) <= std::pair(!kept.isSpecific(), kept.node)) kept = use;
        }
    }
    const auto wiring = std::make_shared<const Wiring>(wiringOf(nodes, listing));
    for (const auto& [value, use] : uses) {
        if (value >= std::ssize(listing.tensors)) continue;
        TensorEntry& entry = listing.tensors[value];
        const ConstantRole role = roleOf(entry, use);
        const Shape& shape = entry.quantised ? entry.quantised->shape : entry.shape;
        entry.use = {.op = validUtf8(nodes[use.node].op.substr(0, kLongestName)),
                     .node = validUtf8(nodes[use.node].name.substr(0, kLongestName)),
                     .role = role,
                     .axes = role == use.role ? axesOfRank(use.axes, shape.size()) : "",
                     .order = static_cast<std::int64_t>(use.node),
                     .wiring = wiring,
                     .constant = value};
    }
    for (const auto& [part, role, codes] : parts) {
        const std::optional<ConstantUse> use = listing.tensors[codes].use;
        if (use) listing.tensors[part].use = {.op = use->op, .node = use->node, .role = role, .order = use->order};
    }
}

}  // namespace layoutscope
