// An audit runs these in turn:
//   pairing, content_pairing  pair the tensors by a convention, by name and by content
//   expectation               says what a convention asks of a pair
//   judge                     tries the rearrangements on a screen of samples, and sends the best to check
//   check                     compares every element, which it reads through an operand and any scales
//   findings                  groups the verdicts

#include "core/analysis/audit/audit.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/analysis/audit/findings.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

Pairing pairUp(const Listing& reference, const Listing& other, const AuditOptions& options, RearrangementCache& cache,
               const std::stop_token& stop) {
    Pairing pairing(reference, other);
    if (options.pairs) pairing.byRules(*options.pairs, PairedBy::Hand);
    if (options.expected) pairing.byRules(*options.expected, PairedBy::Convention);
    pairing.byName();
    // Names come before content even when nothing is expected: content alone would pass two tensors that were swapped.
    for (const Convention& convention : shippedConventions()) {
        if (!options.expected) pairing.byRules(convention, PairedBy::Convention);
    }
    const auto isLeftOut = [&](const TensorEntry* entry) {
        return !options.only.empty() && options.only != entry->name &&
               fnmatch(options.only.c_str(), entry->name.c_str(), 0) != 0;
    };
    for (const TensorEntry* entry : pairing.freeReferences) {
        const auto matches = [&](const NamePattern& pattern) { return pattern.match(entry->name).has_value(); };
        if (options.expected && std::ranges::any_of(options.expected->ignored, matches))
            pairing.ignored.push_back(entry);
    }
    // First too, or content could pair a tensor of scales with something.
    pairing.attachScales();
    pairing.byContent(cache, stop);
    pairing.attachScales();
    pairing.freeReferences.insert(pairing.freeReferences.end(), pairing.keptApart.begin(), pairing.keptApart.end());
    for (Entries* entries : {&pairing.freeReferences, &pairing.freeOthers, &pairing.ignored})
        std::erase_if(*entries, isLeftOut);
    std::erase_if(pairing.pairs, [&](const Pair& pair) { return isLeftOut(pair.reference.entry); });
    std::ranges::stable_sort(pairing.pairs, {}, [](const Pair& pair) { return pair.reference.entry; });
    return pairing;
}

class Judging {
public:
    Judging(Audit& audit, const AuditOptions& options, RearrangementCache& cache, const PassControl& control)
        : m_audit(audit),
          m_options(options),
          m_cache(cache),
          m_control(control),
          m_references(Pairing(*audit.reference, *audit.other).freeReferences) {
        if (options.expected) m_expectations.emplace(*options.expected, *audit.reference, *audit.other);
    }

    void judgeAll(const AuditWatcher& watcher) {
        const auto weightOf = [](const Pair& pair) {
            return static_cast<double>(elementCount(pair.other.shape())) + 1;
        };
        double total = 0;
        for (const Pair& pair : m_audit.pairs) total += weightOf(pair);
        double done = 0;
        std::map<std::string, std::optional<Layout>> lastOfFamily;
        for (std::size_t i = 0; i < m_audit.pairs.size(); ++i) {
            if (m_control.stop.stop_requested()) throw Cancelled();
            AuditedPair& pair = m_audit.pairs[i];
            const auto progress = [&](double share) {
                if (m_control.progress) m_control.progress((done + share * weightOf(pair)) / total);
            };
            std::optional<Layout>& last = lastOfFamily[familyOf(pair)];
            pair.judgement = judge(pair, briefFor(pair, last), m_cache, {m_control.stop, progress});
            if (pair.judgement->ok) last = pair.judgement->layout;
            done += weightOf(pair);
            if (watcher.judged) watcher.judged(i, pair);
        }
    }

    /// A tensor that several orders fit, such as a constant one, takes that of its siblings.
    void settleTies() {
        for (const auto& [index, usual] : unlikeTheirSiblings(m_audit.pairs)) {
            AuditedPair& pair = m_audit.pairs[index];
            const std::optional<Layout>& layout = m_audit.pairs[usual].judgement->layout;
            if (!pair.judgement->ok || m_expectations) continue;
            Judgement again = judge(pair, briefFor(pair, layout), m_cache, {m_control.stop});
            if (again.ok) pair.judgement = std::move(again);
        }
    }

private:
    [[nodiscard]] Brief briefFor(const Pair& pair, const std::optional<Layout>& hint) const {
        Brief brief{.hint = hint, .references = &m_references, .thumbnails = m_options.thumbnails};
        if (m_expectations && pair.reference.shape().size() <= kMaxLogicalRank)
            brief.expectation = m_expectations->of(pair);
        return brief;
    }

    Audit& m_audit;
    const AuditOptions& m_options;
    RearrangementCache& m_cache;
    const PassControl& m_control;
    Entries m_references;
    std::optional<Expectations> m_expectations;
};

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

std::size_t okCount(const std::vector<AuditedPair>& pairs) {
    return std::ranges::count_if(pairs, [](const AuditedPair& pair) { return pair.judgement && pair.judgement->ok; });
}

}  // namespace

std::string_view nameOf(Standing standing) {
    return standing == Standing::Failure ? "fail" : standing == Standing::Notice ? "note" : "ok";
}

bool Audit::ok() const {
    return unpairedReferences.empty() && okCount(pairs) == pairs.size();
}

std::string Audit::summary() const {
    const auto count = static_cast<std::int64_t>(okCount(pairs));
    std::string text = pairs.empty()
                           ? "no tensors were paired"
                           : fmt::format("{} of {} pairs ok", withThousands(count), withThousands(std::ssize(pairs)));
    if (!convention.empty()) text += " under " + convention;
    if (!unpairedReferences.empty())
        text += fmt::format("; {} of the reference unpaired", withThousands(std::ssize(unpairedReferences)));
    return text;
}

std::vector<std::filesystem::path> Audit::inputs() const {
    std::vector<std::filesystem::path> files = reference->files;
    files.insert(files.end(), other->files.begin(), other->files.end());
    return files;
}

std::shared_ptr<const Listing> openCheckpoint(const std::filesystem::path& path, const std::stop_token& stop) {
    std::filesystem::path weights = path;
    for (const char* name :
         {"pytorch_model.bin", "pytorch_model.bin.index.json", "model.safetensors", "model.safetensors.index.json"}) {
        if (std::error_code unreadable; std::filesystem::is_regular_file(path / name, unreadable))
            weights = path / name;
    }
    auto listing = std::make_shared<Listing>(openListing(weights, {}, stop));
    if (listing->tensors.empty()) fail("{} holds no tensors", path.string());
    return listing;
}

Audit runAudit(const std::shared_ptr<const Listing>& reference, const std::shared_ptr<const Listing>& other,
               const AuditOptions& options, const PassControl& control, const AuditWatcher& watcher) {
    RearrangementCache cache;
    const Pairing pairing = pairUp(*reference, *other, options, cache, control.stop);
    if (pairing.pairs.empty() && pairing.freeReferences.empty()) {
        fail("{} has no tensor to audit{}", reference->path.string(),
             options.only.empty() ? "" : fmt::format(" whose name matches '{}'", options.only));
    }
    Audit audit{.reference = reference,
                .other = other,
                .convention = options.expected ? options.expected->name : "",
                .unpairedReferences = pairing.freeReferences,
                .unpairedOthers = pairing.freeOthers,
                .ignored = pairing.ignored};
    for (const Pair& pair : pairing.pairs) audit.pairs.push_back({pair});
    if (watcher.paired) watcher.paired(audit);
    Judging judging(audit, options, cache, control);
    judging.judgeAll(watcher);
    judging.settleTies();
    addFindings(audit);
    return audit;
}

Convention conventionOf(const Audit& audit) {
    Convention convention{.summary = fmt::format("From {} to {}.", audit.reference->path.filename().string(),
                                                 audit.other->path.filename().string()),
                          .exactNames = true};
    for (const TensorEntry* entry : audit.ignored) convention.ignored.push_back(NamePattern::exactly(entry->name));
    // The parts of a fused tensor share a rule, in their order in it.
    const auto fusedOf = [](const Pair* pair) { return pair->reference.part ? pair->reference : pair->other; };
    std::vector<std::vector<const AuditedPair*>> groups;
    std::map<const TensorEntry*, std::size_t> groupOfFused;
    for (const AuditedPair& pair : audit.pairs) {
        const Piece fused = fusedOf(&pair);
        const std::size_t at =
            fused.part ? groupOfFused.emplace(fused.entry, groups.size()).first->second : groups.size();
        if (at == groups.size()) groups.emplace_back();
        groups[at].push_back(&pair);
    }
    for (std::vector<const AuditedPair*>& group : groups) {
        std::ranges::sort(group, {},
                          [&](const Pair* pair) { return fusedOf(pair).part.value_or(Piece::Part{}).begin; });
        Rule& rule = convention.rules.emplace_back();
        rule.axis = fusedOf(group[0]).part.value_or(Piece::Part{}).axis;
        for (const AuditedPair* pair : group) {
            if (rule.reference.empty() || !pair->reference.part)
                rule.reference.push_back(NamePattern::exactly(pair->reference.entry->name));
            if (rule.other.empty() || !pair->other.part)
                rule.other.push_back(NamePattern::exactly(pair->other.entry->name));
            const std::optional<Layout> layout = !pair->judgement            ? std::nullopt
                                                 : pair->judgement->expected ? pair->judgement->expected
                                                                             : pair->judgement->layout;
            rule.layouts.push_back(!layout                     ? "plain"
                                   : pair->judgement->expected ? layout->text()
                                                               : reshapedTo(*layout, pair->other.shape()));
        }
    }
    for (const TensorEntry* entry : audit.unpairedReferences)
        convention.rules.push_back({.reference = {NamePattern::exactly(entry->name)}, .layouts = {"plain"}});
    return convention;
}

}  // namespace layoutscope::auditing
