// An audit runs these in turn:
//   pairing, content_pairing  pair the tensors by a convention, by name and by content
//   siblings                  holds the pairs to one pattern of renaming
//   expectation, inference    say what should have happened to each
//   pair_check                measures that, and searches for what happened instead

#include "core/analysis/audit/audit.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/analysis/audit/siblings.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/io/schemes/schemes.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

/// A type is odd only if so many siblings share another, since mixed quantisation varies it by design.
constexpr std::size_t kFewestAlike = 3;

bool matchesGlob(const std::string& glob, const TensorEntry* entry) {
    return glob == entry->name || fnmatch(glob.c_str(), entry->name.c_str(), 0) == 0;
}

void setAsideAsIn(const Convention& convention, Pairing& pairing) {
    const auto isIgnored = [&](const TensorEntry* entry) {
        return std::ranges::any_of(convention.ignored,
                                   [&](const NamePattern& each) { return each.match(entry->name).has_value(); });
    };
    std::ranges::copy_if(pairing.freeReferences, std::back_inserter(pairing.ignored), isIgnored);
    std::erase_if(pairing.freeReferences, isIgnored);
}

bool hasQuantisedWeights(const Listing& listing) {
    return std::ranges::any_of(listing.tensors,
                               [](const TensorEntry& entry) { return entry.quantised || entry.blocks; });
}

/// Takes out the scales and zero points that belong to no weight, and returns them.
Entries takeActivationScales(Entries& free) {
    const auto scales = std::ranges::stable_partition(free, [](const TensorEntry* entry) {
        if (entry->use) return entry->use->role != ConstantRole::Scale && entry->use->role != ConstantRole::ZeroPoint;
        return !namesActivationScale(entry->name);
    });
    Entries taken(scales.begin(), scales.end());
    free.erase(scales.begin(), scales.end());
    return taken;
}

/// Empty if there is none.
std::string lackedSchemeIn(const Listing& listing) {
    for (const TensorEntry& entry : listing.tensors) {
        if (entry.quantised && entry.quantised->lacked) return entry.quantised->scheme;
    }
    return "";
}

/// Two checkpoints in one scheme that we cannot decode can still be held to be copies, tensor for tensor.
std::shared_ptr<const Listing> weightsToAudit(const std::shared_ptr<const Listing>& stored, const Listing& partner) {
    const std::string lacked = lackedSchemeIn(*stored);
    if (lacked.empty() || lacked != lackedSchemeIn(partner)) return listingOfWeights(stored);
    auto asStored = std::make_shared<Listing>(*stored);
    for (TensorEntry& entry : asStored->tensors) {
        if (entry.quantised && entry.quantised->lacked) entry.quantised = nullptr;
    }
    return listingOfWeights(asStored);
}

void pairUp(Pairing& pairing, const Listing& reference, const Listing& other, const AuditOptions& options,
            LayoutCache& cache, const std::stop_token& stop) {
    if (options.pairs) pairing.byRules(*options.pairs, PairedBy::Hand);
    if (options.expected) pairing.byRules(*options.expected, PairedBy::Convention);
    pairing.byName();
    // Names come before content even when nothing is expected: content alone would pass two tensors that were swapped.
    for (const Convention& convention : shippedConventions()) {
        if (!options.expected) pairing.byRules(convention, PairedBy::Convention);
    }
    if (options.expected) setAsideAsIn(*options.expected, pairing);
    // A float model has no use for the scales of activations.
    if (hasQuantisedWeights(other) && !hasQuantisedWeights(reference)) takeActivationScales(pairing.freeOthers);
    if (hasQuantisedWeights(reference) && !hasQuantisedWeights(other))
        std::ranges::copy(takeActivationScales(pairing.freeReferences), std::back_inserter(pairing.ignored));
    pairing.byContent(cache, stop);
    pairLeftoversLikeSiblings(pairing);
    pairLikeSiblings(pairing.pairs);
    pairing.freeReferences.insert(pairing.freeReferences.end(), pairing.keptApart.begin(), pairing.keptApart.end());
    std::ranges::stable_sort(pairing.pairs, {}, [](const Pair& pair) { return pair.reference.entry; });
}

void checkAll(std::vector<AuditedPair>& pairs, CheckContext& context, const PassControl& control,
              const AuditWatcher& watcher) {
    const auto weightOf = [](const Pair& pair) { return static_cast<double>(elementCount(pair.other.shape())) + 1; };
    double total = 0;
    for (const Pair& pair : pairs) total += weightOf(pair);
    double done = 0;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (control.stop.stop_requested()) throw Cancelled();
        const auto progress = [&](double share) {
            if (control.progress) control.progress((done + share * weightOf(pairs[i])) / total);
        };
        pairs[i].result = checkPair(pairs[i], pairs[i].expectation, context, {control.stop, progress});
        done += weightOf(pairs[i]);
        if (watcher.checked) watcher.checked(i, pairs[i]);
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

bool Audit::ok() const {
    return unpairedReferences.empty() &&
           std::ranges::all_of(pairs, [](const AuditedPair& pair) { return pair.result && pair.result->ok; }) &&
           std::ranges::none_of(unpairedOthers, [&](const TensorEntry* entry) { return failsOn(*entry); });
}

bool Audit::failsOn(const TensorEntry& unpairedOther) const {
    return other->format == "folder" && !unpairedOther.unsupported.empty();
}

std::vector<std::filesystem::path> Audit::inputs() const {
    std::vector<std::filesystem::path> files = reference->files;
    files.insert(files.end(), other->files.begin(), other->files.end());
    return files;
}

std::filesystem::path weightsAt(const std::filesystem::path& path) {
    std::filesystem::path weights = path;
    for (const char* name :
         {"pytorch_model.bin", "pytorch_model.bin.index.json", "model.safetensors", "model.safetensors.index.json"}) {
        if (std::error_code unreadable; std::filesystem::is_regular_file(path / name, unreadable))
            weights = path / name;
    }
    return weights;
}

std::shared_ptr<const Listing> openCheckpoint(const std::filesystem::path& path, const std::stop_token& stop) {
    auto listing = std::make_shared<Listing>(openListing(weightsAt(path), {}, stop));
    if (listing->tensors.empty()) fail("{} holds no tensors", path.string());
    return listing;
}

Audit runAudit(const std::shared_ptr<const Listing>& storedReference, const std::shared_ptr<const Listing>& storedOther,
               const AuditOptions& options, const PassControl& control, const AuditWatcher& watcher) {
    const std::shared_ptr<const Listing> reference = weightsToAudit(storedReference, *storedOther);
    const std::shared_ptr<const Listing> other = weightsToAudit(storedOther, *storedReference);
    CheckContext context{{Tolerance::Kind::Cast, options.relative, options.absolute}};
    Pairing pairing(*reference, *other);
    for (const TensorEntry* entry : pairing.freeReferences) context.references.candidates.push_back(Piece{entry});
    pairUp(pairing, *reference, *other, options, context.layouts, control.stop);
    std::vector<Expectation> expectations =
        options.expected ? expectationsUnder(*options.expected, pairing.pairs, *reference, *other)
                         : inferExpectations(pairing.pairs, *reference, *other);
    for (const std::size_t i : fusedOutOfOrder(pairing.pairs)) expectations[i].objection = Objection::FusedOutOfOrder;
    for (const Convention& convention : shippedConventions()) {
        if (std::ranges::count(expectations, &convention, &Expectation::convention) > 0)
            setAsideAsIn(convention, pairing);
    }

    // Only now are tensors left out, since each is a sibling to the others.
    const auto isOutside = [&](const TensorEntry* entry) {
        return !options.only.empty() && !matchesGlob(options.only, entry);
    };
    const auto isLeftOut = [&](const TensorEntry* entry) {
        return isOutside(entry) ||
               std::ranges::any_of(options.ignored, [&](const std::string& glob) { return matchesGlob(glob, entry); });
    };
    std::erase_if(pairing.ignored, isLeftOut);
    for (const Piece& piece : context.references.candidates) {
        if (isLeftOut(piece.entry) && !isOutside(piece.entry)) pairing.ignored.push_back(piece.entry);
    }
    std::erase_if(pairing.freeReferences, isLeftOut);
    std::erase_if(pairing.freeOthers, isLeftOut);
    Audit audit{.reference = reference,
                .other = other,
                .convention = options.expected ? options.expected->name : "",
                .unpairedReferences = pairing.freeReferences,
                .unpairedOthers = pairing.freeOthers,
                .ignored = pairing.ignored};
    for (std::size_t i = 0; i < expectations.size(); ++i) {
        if (!isLeftOut(pairing.pairs[i].reference.entry)) audit.pairs.push_back({pairing.pairs[i], expectations[i]});
    }
    if (audit.pairs.empty() && audit.unpairedReferences.empty()) {
        fail("{} has no tensor to audit{}", reference->path.string(),
             options.only.empty() ? "" : fmt::format(" whose name matches '{}'", options.only));
    }
    noteOddStorage(audit.pairs);
    if (watcher.paired) watcher.paired(audit);
    checkAll(audit.pairs, context, control, watcher);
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
