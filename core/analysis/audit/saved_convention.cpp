#include <algorithm>

#include "core/analysis/audit/audit.h"
#include "core/base/fail.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

/// The layout's text, with a last stage if that is needed to give `shape`. @pre They have as many slots.
std::string reshapedTo(const Layout& layout, const Shape& shape) {
    if (layout.slotCount() == 0 || areRegroupings(layout.deviceShape(), shape)) return layout.text();
    std::string axes;
    std::string sizes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        axes += fmt::format(" x{}", axis);
        sizes += fmt::format(", x{}=={}", axis, shape[axis]);
    }
    return fmt::format("{} | ... -> (...) | ({}) ->{}{}", layout.text(), axes.substr(1), axes, sizes);
}

}  // namespace

Convention conventionOf(const Audit& audit) {
    Convention convention{.summary = fmt::format("From {} to {}.", audit.reference->path.filename().string(),
                                                 audit.other->path.filename().string()),
                          .exactNames = true};
    if (const auto& folded = audit.foldedEpsilon)
        convention.epsilon =
            folded->expected.origin == Epsilon::Origin::Stated ? folded->expected.value : folded->fitting;
    for (const TensorEntry* entry : audit.ignored) convention.ignored.push_back(NamePattern::exactly(entry->name));
    // The parts of a fused tensor share a rule, in their order in it.
    const auto fusedOf = [](const Pair* pair) { return pair->reference.part ? pair->reference : pair->other; };
    std::vector<std::vector<const AuditedPair*>> groups;
    std::map<const TensorEntry*, std::size_t> groupOfFused;
    for (const AuditedPair& pair : audit.pairs) {
        // The files call for these again.
        if (pair.how >= PairedBy::Rank) continue;
        const Piece fused = fusedOf(&pair);
        const std::size_t at =
            fused.part ? groupOfFused.emplace(fused.entry, groups.size()).first->second : groups.size();
        if (at == groups.size()) groups.emplace_back();
        groups[at].push_back(&pair);
    }
    for (std::vector<const AuditedPair*>& group : groups) {
        std::ranges::sort(group, {},
                          [&](const Pair* pair) { return fusedOf(pair).part.value_or(Piece::Part{}).begin; });
        // No rule can say that zeros lie between two parts, and content finds those again.
        const Piece::Part first = fusedOf(group[0]).part.value_or(Piece::Part{});
        if (group.size() == 2 && first.begin + first.count < fusedOf(group[1]).part.value_or(first).begin) continue;
        Rule& rule = convention.rules.emplace_back();
        const bool isCut = group.size() == 1 && group[0]->reference.part;
        if (isCut) rule.spareRows = group[0]->reference.entry->shape[0] - group[0]->reference.part->count;
        rule.axis = first.axis;
        for (const AuditedPair* pair : group) {
            if (rule.reference.empty() || !pair->reference.part)
                rule.reference.push_back(NamePattern::exactly(pair->reference.entry->name));
            if (rule.other.empty() || !pair->other.part)
                rule.other.push_back(NamePattern::exactly(pair->other.entry->name));
            const Expectation& expected = pair->expectation;
            const Layout* found = pair->result ? pair->result->layout() : nullptr;
            const bool keeps = !expected.layouts.empty() && (expected.basis == Basis::Convention || found == nullptr);
            rule.layouts.push_back(keeps              ? expected.layouts[0].text()
                                   : found != nullptr ? reshapedTo(*found, pair->other.shape())
                                                      : "plain");
        }
    }
    for (const TensorEntry* entry : audit.unpairedReferences)
        convention.rules.push_back({.reference = {NamePattern::exactly(entry->name)}, .layouts = {"plain"}});
    return convention;
}

}  // namespace layoutscope::auditing
