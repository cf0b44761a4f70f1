#include "core/analysis/audit/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

using Indices = std::vector<std::size_t>;

std::string withoutNumbers(const std::string& name) {
    std::string family;
    for (const char c : name) {
        if (!isDigit(c)) family += c;
        if (isDigit(c) && !family.ends_with('#')) family += '#';
    }
    return family;
}

/// "k_proj" for model.layers.3.self_attn.k_proj.weight, and "conv bias" for conv2.bias. A name with
/// numbers all through it stays whole.
std::string labelOf(const std::string& name) {
    std::vector<std::string> scopes =
        nameScopes(withoutNumbers(name.substr(0, name.size() - (name.ends_with(":0") ? 2 : 0))));
    for (std::string& scope : scopes) scope.erase(scope.find_last_not_of("#_-") + 1);
    std::erase(scopes, "");
    if (scopes.size() > 1 && (scopes.back() == "weight" || scopes.back() == "kernel")) {
        scopes.pop_back();
    } else if (scopes.size() > 1) {
        scopes.back().insert(0, scopes[scopes.size() - 2] + " ");
    }
    return scopes.empty() || scopes.back().find('#') != std::string::npos ? name : scopes.back();
}

std::string someOf(std::vector<std::string> names) {
    constexpr std::size_t kShown = 4;
    if (names.size() > kShown) {
        names.resize(kShown);
        names.back() = "…";
    }
    return join(names, ", ");
}

/// "22 k_proj tensors" and "", or "9 tensors" and " (v_proj, o_proj)".
std::pair<std::string, std::string> subjectOf(const std::vector<std::string>& names) {
    std::vector<std::string> labels;
    for (const std::string& name : names) {
        if (std::string label = labelOf(name); std::ranges::count(labels, label) == 0)
            labels.push_back(std::move(label));
    }
    const std::string count = withThousands(std::ssize(names));
    if (labels.size() > 1) return {count + " tensors", fmt::format(" ({})", someOf(labels))};
    return {fmt::format("{} {}{}tensors", count, labels[0], labels[0].empty() ? "" : " "), ""};
}

Finding findingOf(Standing kind, const std::vector<AuditedPair>& pairs, const Indices& group,
                  const std::string& words) {
    const AuditedPair& first = pairs[group[0]];
    if (group.size() == 1) {
        return {kind,
                fmt::format("{}: {}", first.reference.title(),
                            kind == Standing::Notice ? words : first.judgement->summary()),
                group};
    }
    std::vector<std::string> names;
    for (const std::size_t index : group) names.push_back(pairs[index].reference.entry->name);
    const auto [subject, labels] = subjectOf(names);
    return {kind, fmt::format("{} {}{}", subject, words, labels), group};
}

/// For pairs that are ok in one order, but perhaps in several types.
std::string sharedWords(const std::vector<AuditedPair>& pairs, const Indices& group) {
    const Judgement& first = *pairs[group[0]].judgement;
    std::set<std::string> types;
    bool alike = true;
    for (const std::size_t index : group) {
        types.insert(pairs[index].other.storage());
        alike = alike && pairs[index].judgement->headline == first.headline;
    }
    if (alike) return first.headline;
    return fmt::format("{}, as {}", first.order == "unchanged" ? "in the same order" : first.order,
                       someOf({types.begin(), types.end()}));
}

void addUnpaired(Audit& audit, const Entries& entries, Standing kind, std::string_view words) {
    std::vector<std::string> names;
    for (const TensorEntry* entry : entries) {
        if (entry->unsupported.empty()) {
            names.push_back(Piece{entry}.title());
        } else {
            audit.findings.push_back(
                {kind, fmt::format("{}: {}, and unreadable ({})", Piece{entry}.title(), words, entry->unsupported)});
        }
    }
    if (names.size() == 1) audit.findings.push_back({kind, fmt::format("{}: {}", names[0], words)});
    if (names.size() > 1)
        audit.findings.push_back(
            {kind, fmt::format("{} tensors {} ({})", withThousands(std::ssize(names)), words, someOf(names))});
}

/// For each pair whose `trait` is not the commonest among its siblings of the same shape, a sibling with that one.
template <typename Trait>
std::map<std::size_t, std::size_t> outliers(const std::vector<AuditedPair>& pairs, const Trait& trait,
                                            bool onlyLoners) {
    std::map<std::pair<std::string, Shape>, std::map<std::string, Indices>> families;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (pairs[i].judgement->layout)
            families[{familyOf(pairs[i]), pairs[i].reference.shape()}][trait(pairs[i])].push_back(i);
    }
    std::map<std::size_t, std::size_t> found;
    for (const auto& [family, byTrait] : families) {
        for (const auto& [own, members] : byTrait) {
            const Indices* rival = nullptr;
            for (const auto& [theirs, others] : byTrait) {
                if (theirs != own && (rival == nullptr || others.size() > rival->size())) rival = &others;
            }
            if (rival == nullptr || rival->size() < members.size() ||
                (onlyLoners && (members.size() > 1 || rival->size() < 3)))
                continue;
            for (const std::size_t member : members) found[member] = rival->front();
        }
    }
    return found;
}

void pointOutOddities(std::vector<AuditedPair>& pairs) {
    // Mixed quantisation gives types to layers by design, so only a type that one layer has alone is odd.
    const auto storageOf = [](const AuditedPair& pair) { return pair.other.storage(); };
    for (const auto& [index, usual] : outliers(pairs, storageOf, true)) {
        pairs[index].oddity =
            fmt::format("stored as {}, where siblings are {}", storageOf(pairs[index]), storageOf(pairs[usual]));
    }
    for (const auto& [index, usual] : unlikeTheirSiblings(pairs)) {
        if (pairs[index].judgement->expected) continue;
        pairs[index].oddity =
            fmt::format("{}, where siblings are {}", pairs[index].judgement->order, pairs[usual].judgement->order);
    }
}

}  // namespace

std::string familyOf(const Pair& pair) {
    return withoutNumbers(pair.reference.entry->name) +
           (pair.reference.part ? withoutNumbers(pair.other.entry->name) : "");
}

std::map<std::size_t, std::size_t> unlikeTheirSiblings(const std::vector<AuditedPair>& pairs) {
    return outliers(pairs, [](const AuditedPair& pair) { return pair.judgement->order; }, false);
}

void addFindings(Audit& audit) {
    pointOutOddities(audit.pairs);
    std::map<std::pair<Standing, std::string>, Indices> groups;
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        const AuditedPair& pair = audit.pairs[i];
        const Judgement& judgement = *pair.judgement;
        groups[judgement.ok ? std::pair(Standing::Fine, judgement.order)
                            : std::pair(Standing::Failure, judgement.headline)]
            .push_back(i);
        if (!pair.oddity.empty()) groups[{Standing::Notice, pair.oddity}].push_back(i);
    }
    for (const auto& [key, group] : groups) {
        const auto& [kind, words] = key;
        audit.findings.push_back(
            findingOf(kind, audit.pairs, group, kind == Standing::Fine ? sharedWords(audit.pairs, group) : words));
    }
    addUnpaired(audit, audit.unpairedReferences, Standing::Failure, "only in the reference");
    addUnpaired(audit, audit.unpairedOthers, Standing::Notice, "not in the reference");
    addUnpaired(audit, audit.ignored, Standing::Fine, "left out, as the convention allows");
    std::ranges::stable_sort(
        audit.findings, {}, [](const Finding& finding) { return std::pair(finding.kind, -std::ssize(finding.pairs)); });
}

}  // namespace layoutscope::auditing
