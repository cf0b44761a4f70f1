// A module that a model holds in several places has as many names in its checkpoint. PyTorch's own files store it once.
// Others hold copies, which only a graph may be expected to merge.

#include "core/analysis/audit/aliases.h"

#include <algorithm>
#include <bit>

#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/search/likeness.h"
#include "core/base/error.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// Null unless its elements lie in the file as they are.
const std::byte* addressOf(const TensorEntry& entry) {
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
        for (const double value : sampleOf(Piece{&entry}.values(), search::kQuickSample).values)
            identity.sampleBits.push_back(std::bit_cast<std::uint64_t>(value));
        return identity;
    }
    const std::shared_ptr<const Computation> computation = side.computationOf(entry.name);
    identity.address = addressOf(computation ? computation->original : entry);
    return identity.address != nullptr ? std::optional(identity) : std::nullopt;
}

std::int64_t usesOf(const TensorEntry& constant) {
    if (!constant.use || !constant.use->wiring) return 1;
    std::int64_t uses = 0;
    for (const Wiring::Operator& each : constant.use->wiring->operators)
        uses += std::ranges::count(each.constants, constant.use->constant, &Wiring::Read::constant);
    return uses;
}

struct Family {
    std::set<const TensorEntry*> partners;
    std::map<Words, std::set<const TensorEntry*>> namesByRole;
};

}  // namespace

void pairAliases(Pairing& pairing, const Checkpoint& side, bool otherIsGraph) {
    std::set<Shape> freeShapes;
    for (const TensorEntry* entry : pairing.freeReferences) freeShapes.insert(entry->shape);
    std::map<Identity, Family> families;
    for (const auto& [reference, other, how] : pairing.pairs) {
        if (reference.part || other.part || !freeShapes.contains(reference.entry->shape)) continue;
        if (const std::optional<Identity> identity = identityOf(*reference.entry, side, otherIsGraph)) {
            families[*identity].partners.insert(other.entry);
            families[*identity].namesByRole[roleOf(reference.entry->name)].insert(reference.entry);
        }
    }
    for (const TensorEntry* entry : families.empty() ? Entries{} : pairing.freeReferences) {
        const std::optional<Identity> identity = identityOf(*entry, side, otherIsGraph);
        if (!identity || !families.contains(*identity)) continue;
        auto& [partners, namesByRole] = families.at(*identity);
        std::set<const TensorEntry*>& names = namesByRole[roleOf(entry->name)];
        std::int64_t uses = 0;
        for (const TensorEntry* partner : partners) uses += usesOf(*partner);
        if (!identity->sampleBits.empty() && std::ssize(names) >= uses) continue;
        names.insert(entry);
        pairing.pairs.push_back({{entry}, {*partners.begin()}, PairedBy::Tie});
    }
    pairing.dropPaired();
}

}  // namespace layoutscope::auditing
