#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

constexpr int kMostDamagedInStack = 2;

/// Looks for free tensors that, one after another along one axis, make up all of a tensor.
class Joiner {
public:
    Joiner(Entries parts, bool cutsReference, LayoutCache& cache) : m_cutsReference(cutsReference), m_cache(cache) {
        // TFLite keeps unread copies of the constants of a loop.
        std::ranges::stable_partition(parts, [](const TensorEntry* entry) { return !usesOf(entry->use).empty(); });
        for (const TensorEntry* entry : parts) m_shelves[extentsOf(Piece{entry}.shape())].entries.push_back(entry);
    }

    /// Empty unless there are several.
    Entries partsOf(const TensorEntry* fused, std::size_t axis, const std::stop_token& stop) {
        const Shape shape = Piece{fused}.shape();
        const std::int64_t sliceElems = elementCount(shape) / shape[axis];
        Entries parts;
        std::int64_t end = 0;
        for (int gaps = 0; end < shape[axis];) {
            if (stop.stop_requested()) throw Cancelled();
            const TensorEntry* part = partAt({fused, Piece::Part{axis, end}});
            if (part == nullptr && (axis != 0 || shape.size() < 3 || ++gaps > kMostDamagedInStack)) break;
            m_taken.insert(parts.emplace_back(part));
            end += part != nullptr ? Piece{part}.count() / sliceElems : 1;
        }
        if (end == shape[axis] && fillGaps(parts, sliceElems)) return parts;
        for (const TensorEntry* each : parts) m_taken.erase(each);
        return {};
    }

    /// Whisper's keys have no bias, so a fused one has zeros between those of the queries and the values. Gives the
    /// two parts, each with its slice; nothing for any other tensor.
    std::vector<std::pair<Piece, Piece>> partsAroundZeros(const TensorEntry* fused) {
        const Shape shape = Piece{fused}.shape();
        const TensorEntry* first = shape.size() == 1 ? partAt({fused, Piece::Part{0, 0}}) : nullptr;
        if (first == nullptr) return {};
        const std::int64_t begin = Piece{first}.count();
        const std::int64_t width = (shape[0] - begin) / 2;
        const Piece end{fused, Piece::Part{0, begin + width, width}};
        if (begin + 2 * width != shape[0] || !isAllZero({fused, Piece::Part{0, begin, width}}) || isAllZero(end))
            return {};
        m_taken.insert(first);
        const TensorEntry* last = partAt(end);
        const auto comesEarlier = [](const std::string& word) {
            return word == "q" || word == "query" || word == "k" || word == "key";
        };
        if (last == nullptr || Piece{last}.count() != width || std::ranges::any_of(wordsOf(last->name), comesEarlier)) {
            m_taken.erase(first);
            return {};
        }
        m_taken.insert(last);
        return {{{first}, {fused, Piece::Part{0, 0, begin}}}, {{last}, end}};
    }

private:
    /// The parts with the same extents, in any order.
    struct Shelf {
        Entries entries;
        std::optional<ContentIndex> index;
        std::map<const TensorEntry*, Ends> ends;
    };

    /// A graph may give a bias further axes of 1.
    static Shape extentsOf(Shape shape) {
        std::ranges::sort(shape);
        while (shape.size() > 1 && shape[0] == 1) shape.erase(shape.begin());
        return shape;
    }

    /// A member of a stack that is too damaged to be found is the one that has its number, and is named like another.
    bool fillGaps(Entries& members, std::int64_t memberElems) {
        const auto sound = std::ranges::find_if(members, std::identity{});
        if (std::ranges::count(members, nullptr) == 0) return true;
        if (sound == members.end() || Piece{*sound}.count() != memberElems) return false;
        const TensorEntry& model = **sound;
        const std::string number = fmt::format(".{}.", sound - members.begin());
        const std::size_t at = model.name.rfind(number);
        if (at == std::string::npos) return false;
        const Entries& shelf = m_shelves[extentsOf(Piece{&model}.shape())].entries;
        for (std::size_t place = 0; place < members.size(); ++place) {
            if (members[place] != nullptr) continue;
            const std::string name = std::string(model.name).replace(at, number.size(), fmt::format(".{}.", place));
            const auto found = std::ranges::find(shelf, name, &TensorEntry::name);
            if (found == shelf.end() || !m_taken.insert(*found).second) return false;
            members[place] = *found;
        }
        return true;
    }

    const TensorEntry* partAt(Piece slice) {
        const Shape shape = Piece{slice.entry}.shape();
        const std::int64_t extent = shape[slice.part->axis];
        const std::int64_t sliceElems = elementCount(shape) / extent;
        for (auto& [extents, shelf] : m_shelves) {
            const std::int64_t count = slice.part->count = elementCount(extents) / sliceElems;
            if (count == 0 || count == extent || slice.part->begin + count > extent) continue;
            // A matrix is no stack of vectors, but for the two biases of a recurrent layer.
            if (extentsOf(slice.shape()) != extents ||
                (extents.size() == 1 && extentsOf(shape).size() > 1 && (extent != 2 || slice.part->axis != 0)))
                continue;
            if (const TensorEntry* part = holderOf(slice, shelf)) return part;
        }
        return nullptr;
    }

    const TensorEntry* holderOf(const Piece& slice, Shelf& shelf) {
        const std::optional<Values> values = tryToOpen(slice);
        if (!values) return nullptr;
        const Ends ends(*values);
        if (shelf.entries.size() > ContentIndex::kWorthwhile && !shelf.index) shelf.index.emplace(shelf.entries);
        const bool indexed = shelf.index && !isConstant(slice);
        for (const TensorEntry* entry : indexed ? shelf.index->resembling(*values, m_cache) : shelf.entries) {
            if (m_taken.contains(entry)) continue;
            if (const auto part = shelf.ends.contains(entry) ? std::nullopt : tryToOpen({entry}))
                shelf.ends.emplace(entry, *part);
            const Piece whole{entry};
            if (shelf.ends.contains(entry) && shelf.ends.at(entry).agreements(ends) > 0 &&
                holdsValuesOf(m_cutsReference ? whole : slice, m_cutsReference ? slice : whole, m_cache))
                return entry;
        }
        return nullptr;
    }

    bool m_cutsReference;
    LayoutCache& m_cache;
    std::map<Shape, Shelf> m_shelves;
    std::set<const TensorEntry*> m_taken;
};

}  // namespace

void Pairing::byJoinedContent(bool cutsReference, LayoutCache& cache, const std::stop_token& stop) {
    Joiner joiner(cutsReference ? freeOthers : freeReferences, cutsReference, cache);
    for (const TensorEntry* fused : cutsReference ? freeReferences : freeOthers) {
        const Shape shape = Piece{fused}.shape();
        if (shape.empty() || elementCount(shape) == 0) continue;
        // Each matrix of a stack may be fused too.
        for (const std::size_t axis : std::set<std::size_t>{0, shape.size() == 3 ? 1U : 0U, shape.size() - 1}) {
            const Entries parts = joiner.partsOf(fused, axis, stop);
            const Entries whole{fused};
            if (!parts.empty() &&
                add(cutsReference ? whole : parts, cutsReference ? parts : whole, axis, PairedBy::Content))
                break;
            for (const auto& [part, slice] : joiner.partsAroundZeros(fused))
                pairs.push_back(cutsReference ? Pair{slice, part, PairedBy::Content}
                                              : Pair{part, slice, PairedBy::Content});
        }
    }
    dropPaired();
}

}  // namespace layoutscope::auditing
