// A module that a model holds in several places has as many names in its checkpoint. PyTorch's own files store it once.
// Others hold copies, which only a graph may be expected to merge, and which may also be layers of their own.

#include "core/analysis/audit/aliases.h"

#include <algorithm>

#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/error.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// Of its elements, or of those that it was computed from. Null unless they lie in the file as they are.
const std::byte* addressOf(const TensorEntry& tensor, const Checkpoint& side) {
    const std::shared_ptr<const Computation> computation = side.computationOf(tensor.name);
    const TensorEntry& entry = computation ? computation->original : tensor;
    if (!entry.encoding.empty() || entry.quantised || !entry.load || elementCount(entry.shape) == 0) return nullptr;
    try {
        const StoredArray array = entry.load();
        return array.strideElems.empty() && array.storage->computed() == nullptr ? array.data() : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

/// What all the names of one tensor have in common: its bytes' address, or else a sample.
struct Identity {
    Shape shape;
    const std::byte* address = nullptr;
    std::vector<std::uint64_t> sampleBits;

    auto operator<=>(const Identity&) const = default;
};

/// Values that are all alike, as those of a fresh bias are, say nothing of which tensor they are.
std::optional<Identity> identityOf(const TensorEntry& entry, const Checkpoint& side, bool byValues) {
    Identity identity{entry.shape};
    if (byValues && !isConstant({&entry})) {
        identity.sampleBits = sampledBitsOf({&entry});
        return identity;
    }
    identity.address = addressOf(entry, side);
    return identity.address != nullptr ? std::optional(identity) : std::nullopt;
}

struct Family {
    /// Whether a graph uses it often enough for one more name. Names that share their bytes need a use each only if
    /// they have one role. Copies all do, but for the one under which the parent of several blocks lists it, or under
    /// which the model lists a module that one of its parts holds too.
    [[nodiscard]] bool hasUseFor(const TensorEntry* entry, const Checkpoint& side) const {
        std::int64_t uses = 0;
        for (const TensorEntry* partner : partners) uses += std::max<std::int64_t>(std::ssize(usesOf(partner->use)), 1);
        const std::byte* address = addressOf(*entry, side);
        const auto sharesBytes = [&](const TensorEntry* each) { return addressOf(*each, side) == address; };
        const auto hasItsRole = [&](const TensorEntry* each) { return roleOf(each->name) == roleOf(entry->name); };
        if (address != nullptr && std::ranges::any_of(names, sharesBytes))
            return std::ranges::count_if(names, hasItsRole) < uses;
        const auto isHeldAgain = [&](const TensorEntry* each) {
            return each->name.ends_with("." + entry->name) || entry->name.ends_with("." + each->name);
        };
        if (uses == 1 && names.size() == 1 && isHeldAgain(*names.begin())) return true;
        std::vector depths{std::ranges::count(entry->name, '.')};
        for (const TensorEntry* each : names) depths.push_back(std::ranges::count(each->name, '.'));
        const bool hasParent = uses > 1 && std::ranges::count(depths, std::ranges::min(depths)) == 1;
        return std::ssize(names) < uses + (hasParent ? 1 : 0);
    }

    std::set<const TensorEntry*> partners;
    std::set<const TensorEntry*> names;
};

}  // namespace

void pairAliases(Pairing& pairing, const Checkpoint& side, bool otherIsGraph) {
    std::set<Shape> freeShapes;
    for (const TensorEntry* entry : pairing.freeReferences) freeShapes.insert(entry->shape);
    std::map<Identity, Family> families;
    std::set<Shape> pairedShapes;
    for (const auto& [reference, other, how] : pairing.pairs) {
        if (reference.part || other.part || !freeShapes.contains(reference.entry->shape)) continue;
        if (const std::optional<Identity> identity = identityOf(*reference.entry, side, otherIsGraph)) {
            Family& family = families[*identity];
            family.partners.insert(other.entry);
            family.names.insert(reference.entry);
            pairedShapes.insert(identity->shape);
        }
    }
    for (const TensorEntry* entry : pairing.freeReferences) {
        if (!pairedShapes.contains(entry->shape)) continue;
        const std::optional<Identity> identity = identityOf(*entry, side, otherIsGraph);
        if (!identity || !families.contains(*identity)) continue;
        Family& family = families.at(*identity);
        if (!identity->sampleBits.empty() && !family.hasUseFor(entry, side)) continue;
        family.names.insert(entry);
        pairing.pairs.push_back({{entry}, {*family.partners.begin()}, PairedBy::Tie});
    }
    pairing.dropPaired();
}

}  // namespace layoutscope::auditing
