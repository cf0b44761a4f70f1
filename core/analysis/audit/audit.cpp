// An audit runs these in turn:
//   computations               work out what a converter computes, such as folded BatchNorms
//   pairing and its kin        pair the tensors by a convention, by rank, by name and by content
//   siblings, graph_pairing    hold the pairs to one pattern of renaming, and to a graph's operators
//   structure                  tells shared, new and unused tensors from lost ones
//   expectation, inference     say what should have happened to each
//   pair_check                 measures that, and searches for what happened instead

#include "core/analysis/audit/audit.h"

#include <algorithm>
#include <deque>

#include "core/analysis/audit/misplaced.h"
#include "core/analysis/audit/shard_rules.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/audit/sides.h"
#include "core/analysis/audit/structure.h"
#include "core/base/fail.h"
#include "core/base/glob.h"
#include "core/io/open.h"

namespace layoutscope::auditing {
namespace {

/// A type is odd only if so many siblings share another, since mixed quantisation varies it by design.
constexpr std::size_t kFewestAlike = 3;
/// A small pair cannot keep all cores busy, so several are checked at once. They may all have to be held in memory.
constexpr std::size_t kMostPairsAtOnce = 64;
constexpr std::int64_t kMostElemsAtOnce = 1 << 23;

/// Each is checked by the first pair that it went into and that is ok, or else by the first.
void addInputsOfComputed(Audit& audit, std::size_t begin, std::size_t end, const Checkpoint& reference) {
    std::map<const TensorEntry*, std::size_t> checkers;
    for (std::size_t i = begin; i < end; ++i) {
        const Expectation& expectation = audit.pairs[i].expectation;
        if (!expectation.computation || expectation.computesOther) continue;
        for (const std::string& name : expectation.computation->inputs) {
            std::size_t& checker = checkers.try_emplace(reference.find(name), i).first->second;
            if (audit.pairs[i].result->ok && !audit.pairs[checker].result->ok) checker = i;
        }
    }
    for (const AuditedPair& pair : audit.pairs) checkers.erase(pair.reference.entry);
    for (const auto& [entry, pair] : checkers) audit.inputsOfComputed.push_back({entry, pair});
}

/// Checks the pairs from `begin` up to `last`. Its progress is a share of them all.
void checkAll(std::vector<AuditedPair>& pairs, std::size_t begin, std::size_t last, CheckContext& context,
              const PassControl& control, const AuditWatcher& watcher) {
    const auto weightOf = [](const Pair& pair) { return static_cast<double>(pair.other.count()) + 1; };
    double total = 0;
    double done = 0;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        total += weightOf(pairs[i]);
        if (i < begin) done = total;
    }
    for (std::size_t first = begin, end = begin; first < last; first = end) {
        if (control.stop.stop_requested()) throw Cancelled();
        double weight = 0;
        for (std::int64_t opened = 0; end < last && end - first < kMostPairsAtOnce; ++end) {
            opened += std::max(Piece{pairs[end].reference.entry}.count(), Piece{pairs[end].other.entry}.count());
            if (end > first && opened > kMostElemsAtOnce) break;
            weight += weightOf(pairs[end]);
        }
        checkPairs(std::span(pairs).subspan(first, end - first), context,
                   partOf(control, done / total, (done + weight) / total));
        done += weight;
        if (control.progress) control.progress(done / total);
        for (std::size_t i = first; watcher.checked && i < end; ++i) watcher.checked(i, pairs[i]);
    }
}

/// One of the two must hold the other's values. If that leaves the second with just the first's size, that will do.
void noteSwaps(std::vector<AuditedPair>& pairs) {
    std::map<const TensorEntry*, AuditedPair*> byReference;
    for (AuditedPair& pair : pairs) byReference.emplace(pair.reference.entry, &pair);
    for (AuditedPair& pair : pairs) {
        if (!byReference.contains(pair.result->source)) continue;
        AuditedPair& second = *byReference.at(pair.result->source);
        const bool fitsBySize =
            !second.result->reading && !second.result->unreadable && second.other.count() == pair.reference.count();
        if (second.result->source == pair.reference.entry || fitsBySize)
            pair.result->swapped = second.result->swapped = true;
    }
}

void noteOddStorage(std::vector<AuditedPair>& pairs) {
    std::map<std::pair<Words, Shape>, std::map<std::string, std::vector<AuditedPair*>>> roles;
    for (AuditedPair& pair : pairs)
        roles[{roleOf(pair.reference.entry->name), pair.reference.shape()}][pair.other.storage()].push_back(&pair);
    for (const auto& [role, byStorage] : roles) {
        const auto usual = std::ranges::max_element(byStorage, {}, [](const auto& each) { return each.second.size(); });
        for (const auto& [storage, members] : byStorage) {
            if (members.size() == 1 && usual->second.size() >= kFewestAlike) members[0]->siblingStorage = usual->first;
        }
    }
}

/// All but the results of its pairs.
Audit planOf(Sides& sides, LayoutCache& layouts, const std::stop_token& stop) {
    const AuditOptions& options = sides.options();
    sides.compute(layouts, stop);
    const std::shared_ptr<const Listing> reference = sides.reference.listing();
    const std::shared_ptr<const Listing> other = sides.other.listing();
    const Entries allReferences = entriesOf(*reference);
    Pairing pairing = sides.pairUp(layouts, stop);
    std::vector<Expectation> expectations = sides.expectationsFor(pairing.pairs);
    for (const std::size_t i : fusedOutOfOrder(pairing.pairs)) expectations[i].objection = Objection::FusedOutOfOrder;
    for (std::size_t i = 0; i < expectations.size(); ++i) sides.noteComputations(pairing.pairs[i], expectations[i]);
    objectToFactors(pairing.pairs, expectations);
    if (sides.hasGraphFirst()) {
        pairing.flip();
        objectToGraph(pairing.pairs, sides.other, sides.reference, expectations);
        pairing.flip();
    } else {
        objectToGraph(pairing.pairs, sides.reference, sides.other, expectations);
    }
    objectToShards(pairing.pairs, *reference, expectations);

    // Only now are tensors left out, since each is a sibling to the others.
    const auto isOutside = [&](const TensorEntry* entry) { return !options.covers(entry->name); };
    const auto isLeftOut = [&](const TensorEntry* entry) { return isOutside(entry) || options.ignores(entry->name); };
    std::erase_if(pairing.ignored, isLeftOut);
    std::set<const TensorEntry*> ignoredByPartner;
    for (const Pair& pair : pairing.pairs) {
        if (options.ignores(pair.other.entry->name) && !isLeftOut(pair.reference.entry))
            ignoredByPartner.insert(pair.reference.entry);
    }
    pairing.ignored.insert(pairing.ignored.end(), ignoredByPartner.begin(), ignoredByPartner.end());
    std::ranges::copy_if(allReferences, std::back_inserter(pairing.ignored),
                         [&](const TensorEntry* entry) { return isLeftOut(entry) && !isOutside(entry); });
    std::erase_if(pairing.freeReferences, isLeftOut);
    std::erase_if(pairing.freeOthers, isLeftOut);
    Audit audit{.reference = reference,
                .other = other,
                .convention = options.expected ? options.expected->name : "",
                .unpairedReferences = pairing.freeReferences,
                .unpairedOthers = pairing.freeOthers,
                .ignored = pairing.ignored,
                .foldedEpsilon = sides.foldedEpsilon};
    if (options.only.empty()) audit.intruders = intrudersIn(pairing, *reference);
    for (const TensorEntry* entry : audit.unpairedReferences) {
        const std::shared_ptr<const Computation> made = sides.reference.computationOf(entry->name);
        if (made && made->has(Computation::Kind::FromConfig)) audit.calledForByConfig.insert(entry);
    }
    audit.settings = sides.settings(pairing.pairs, stop);
    for (std::size_t i = 0; i < expectations.size(); ++i) {
        if (!isLeftOut(pairing.pairs[i].reference.entry) && !options.ignores(pairing.pairs[i].other.entry->name))
            audit.pairs.push_back({pairing.pairs[i], expectations[i]});
        if (isOutside(pairing.pairs[i].reference.entry))
            audit.pairedOutside.insert(pairing.pairs[i].reference.entry->name);
    }
    noteOddStorage(audit.pairs);
    return audit;
}

bool matchesAfter(const std::string& path, const std::string& glob, const std::string& name) {
    return matchesGlob(glob, name) || (!path.empty() && matchesGlob(glob, path + name));
}

}  // namespace

bool AuditOptions::ignores(const std::string& name) const {
    return std::ranges::any_of(ignored, [&](const std::string& glob) {
        return matchesAfter(paths[0], glob, name) || matchesAfter(paths[1], glob, name);
    });
}

bool AuditOptions::covers(const std::string& name) const {
    return only.empty() || matchesAfter(paths[0], only, name);
}

bool Audit::ok() const {
    return unpairedReferences.empty() && std::ranges::all_of(settings, &CheckedSetting::ok) &&
           std::ranges::all_of(pairs, [](const AuditedPair& pair) { return pair.result && pair.result->ok; }) &&
           std::ranges::none_of(unpairedOthers, [&](const TensorEntry* entry) { return failsOn(*entry); });
}

bool Audit::failsOn(const TensorEntry& unpairedOther) const {
    return intruders.contains(&unpairedOther) || (other->format == "folder" && !unpairedOther.unsupported.empty());
}

std::vector<std::filesystem::path> Audit::inputs() const {
    std::vector<std::filesystem::path> files = reference->files;
    files.insert(files.end(), other->files.begin(), other->files.end());
    for (const std::shared_ptr<const Listing>& part : parts)
        files.insert(files.end(), part->files.begin(), part->files.end());
    return files;
}

std::shared_ptr<const Listing> openCheckpoint(const std::filesystem::path& path, const std::stop_token& stop) {
    auto listing = std::make_shared<Listing>(openListing(weightsAt(path), {}, stop));
    if (listing->tensors.empty()) fail("{} holds no tensors", path.string());
    return listing;
}

Audit runAudit(const std::shared_ptr<const Listing>& storedReference, const std::shared_ptr<const Listing>& storedOther,
               const AuditOptions& options, const PassControl& control, const AuditWatcher& watcher) {
    std::vector<std::array<ModelFile, 2>> files = filesToAudit(storedReference, storedOther, control.stop);
    const auto isIgnoredWhole = [&](const std::array<ModelFile, 2>& each) {
        return !each[1].path.empty() && std::ranges::all_of(each[1].listing->tensors, [&](const TensorEntry& entry) {
            return options.ignores(each[1].path + entry.name);
        });
    };
    if (!std::ranges::all_of(files, isIgnoredWhole)) std::erase_if(files, isIgnoredWhole);
    CheckContext context{{Tolerance::Kind::Cast, options.relative, options.absolute}};
    std::deque<Sides> sides;
    std::vector<Audit> plans;
    for (const std::array<ModelFile, 2>& each : files) {
        Sides& own = sides.emplace_back(each[0], each[1], optionsFor(each, options));
        plans.push_back(planOf(own, context.layouts, control.stop));
        if (!each[0].path.empty()) own.reference.putBeforeNames(each[0].path);
        if (!each[1].path.empty()) own.other.putBeforeNames(each[1].path);
    }
    untieHeadsHeldElsewhere(plans, files);
    std::vector<std::size_t> ends{0};
    for (const Audit& plan : plans) ends.push_back(ends.back() + plan.pairs.size());
    Audit audit = joined(std::move(plans), files);
    if (audit.pairs.empty() && audit.unpairedReferences.empty()) {
        fail("{} has no tensor to audit{}", storedReference->path.string(),
             options.only.empty() ? "" : fmt::format(" whose name matches '{}'", options.only));
    }
    if (watcher.paired) watcher.paired(audit);
    for (std::size_t i = 0; i < sides.size(); ++i) {
        context.references = SourceFinder(entriesOf(*sides[i].reference.listing()));
        checkAll(audit.pairs, ends[i], ends[i + 1], context, control, watcher);
        addInputsOfComputed(audit, ends[i], ends[i + 1], sides[i].reference);
    }
    noteSwaps(audit.pairs);
    return audit;
}

}  // namespace layoutscope::auditing
