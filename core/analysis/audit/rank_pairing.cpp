// Tensor parallelism gives each rank a file. It holds a slice of each large tensor, and a whole copy of each small one.

#include <algorithm>
#include <set>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"

namespace layoutscope::auditing {
namespace {

using Pieces = std::vector<Piece>;

/// What follows the file's name, in a folder's listing.
std::string nameInFile(const std::string& name) {
    return name.substr(name.rfind('/') + 1);
}

/// By the name in the file, each in the order of the ranks. A name that unlike files hold is left out.
std::map<std::string, Pieces> shardsByName(const Entries& entries) {
    std::map<std::string, Pieces> shards;
    for (const TensorEntry* entry : entries) shards[nameInFile(entry->name)].push_back({entry});
    std::erase_if(shards, [](const auto& named) {
        return std::ranges::any_of(named.second, [&](const Piece& piece) {
            return named.second.size() > 1 && roleOf(piece.entry->name) != roleOf(named.second[0].entry->name);
        });
    });
    for (auto& [name, pieces] : shards)
        std::ranges::sort(pieces, {}, [](const Piece& piece) { return numbersOf(piece.entry->name); });
    return shards;
}

/// Only names that the files of a folder share, and not those of a file's own layers, as Keras's `kernel`.
bool isSharded(const Pieces& pieces) {
    const auto inFileOfItsOwn = [](const Piece& piece) {
        const std::string& name = piece.entry->name;
        const std::size_t end = name.rfind('/');
        const std::string file = end == std::string::npos ? "" : name.substr(0, end);
        return std::ranges::any_of(std::array{".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".npz", ".gguf"},
                                   [&](const char* extension) { return file.ends_with(extension); });
    };
    return pieces.size() > 1 && std::ranges::all_of(pieces, inFileOfItsOwn);
}

std::int64_t extentOf(const Pieces& pieces, std::size_t axis) {
    std::int64_t extent = 0;
    for (const Piece& piece : pieces) extent += piece.shape()[axis];
    return extent;
}

Piece cut(Piece piece, std::size_t axis, std::int64_t begin, std::int64_t count) {
    if (count != piece.shape()[axis]) piece.part = {axis, begin + (piece.part ? piece.part->begin : 0), count};
    return piece;
}

/// The one axis in which any of them differ; their rank if there is none. Empty if there are several.
std::optional<std::size_t> splitAxisOf(const Pieces& wholes, const Pieces& shards) {
    const Shape first = wholes[0].shape();
    std::set<std::size_t> axes;
    for (const Pieces* side : {&wholes, &shards}) {
        for (const Piece& piece : *side) {
            const Shape shape = piece.shape();
            if (shape.size() != first.size()) return std::nullopt;
            for (std::size_t axis = 0; axis < shape.size(); ++axis) {
                if (shape[axis] != first[axis]) axes.insert(axis);
            }
        }
    }
    return axes.size() > 1 ? std::nullopt : std::optional(axes.empty() ? first.size() : *axes.begin());
}

/// Pairs what overlaps. `references` are the fewer. Empty if the sizes do not add up.
std::vector<Pair> overlapsOf(const Pieces& references, const Pieces& shards) {
    const std::optional<std::size_t> split = splitAxisOf(references, shards);
    std::vector<Pair> pairs;
    if (!split) return pairs;
    const std::size_t axis = *split;
    if (axis == references[0].shape().size()) {
        // Fewer key heads than ranks are repeated on neighbouring ranks, and so is what is not split at all.
        for (std::size_t rank = 0; rank < shards.size(); ++rank)
            pairs.push_back({references[rank * references.size() / shards.size()], shards[rank], PairedBy::Rank});
        return pairs;
    }
    const std::int64_t extent = extentOf(references, axis);
    const std::int64_t held = extentOf(shards, axis);
    const bool padded = axis == 0 && held > extent && held < 2 * extent && namesVocabulary(references[0].entry->name);
    const std::int64_t repeats = padded ? 1 : held / std::max<std::int64_t>(extent, 1);
    if (repeats == 0 || (!padded && held != repeats * extent) || std::ssize(shards) % repeats != 0) return pairs;
    std::int64_t shardBegin = 0;
    for (std::int64_t rank = 0; rank < std::ssize(shards); ++rank) {
        const std::int64_t shardEnd = shardBegin + shards[rank].shape()[axis];
        for (std::int64_t begin = 0; const Piece& reference : references) {
            const std::int64_t first = std::max(begin, shardBegin);
            const std::int64_t count = std::min(begin + reference.shape()[axis], shardEnd) - first;
            if (count > 0)
                pairs.push_back({cut(reference, axis, first - begin, count),
                                 cut(shards[rank], axis, first - shardBegin, count), PairedBy::Rank});
            begin += reference.shape()[axis];
        }
        if ((rank + 1) % repeats == 0) shardBegin = shardEnd;
    }
    return pairs;
}

/// The projections that go into a fused tensor of this name: the reference's own, or the rows of its fused one. Empty
/// if it is no such tensor.
std::vector<Pieces> projectionsOf(const std::string& name, const std::map<std::string, Pieces>& references) {
    const std::vector<std::string> names = partsOfFused(name);
    const auto extentAt = [&](const std::string& each, std::size_t axis) {
        const auto found = references.find(each);
        return found != references.end() && found->second[0].shape().size() > axis ? extentOf(found->second, axis) : 0;
    };
    std::vector<Pieces> parts;
    const std::int64_t rows = names.empty() ? 0 : extentAt(name, 0);
    if (rows == 0) {
        for (const std::string& part : names) {
            if (extentAt(part, 0) == 0) return {};
            parts.push_back(references.at(part));
        }
        return parts;
    }
    // There are as many queries as the attention's last layer has inputs.
    const std::int64_t first = names.size() == 2 ? rows / 2 : extentAt(scopeOf(layerOf(name)) + "o_proj.weight", 1);
    const std::int64_t later = (rows - first) / (std::ssize(names) - 1);
    if (references.at(name).size() > 1 || first <= 0 || later <= 0 || first + later * (std::ssize(names) - 1) != rows)
        return {};
    for (std::int64_t begin = 0; begin < rows; begin += begin == 0 ? first : later)
        parts.push_back({cut(references.at(name)[0], 0, begin, begin == 0 ? first : later)});
    return parts;
}

/// Each rank's fused tensor holds its own slice of each projection. Empty if the sizes do not add up.
std::vector<Pair> fusedOverlapsOf(const std::vector<Pieces>& parts, const Pieces& shards) {
    if (parts.empty() || shards[0].shape().empty()) return {};
    // The first is never repeated, and the others are all of one size.
    const std::int64_t firstRows = extentOf(parts[0], 0) / std::ssize(shards);
    const std::int64_t laterRows = (shards[0].shape()[0] - firstRows) / (std::ssize(parts) - 1);
    std::vector<Pair> pairs;
    for (std::int64_t i = 0; i < std::ssize(parts); ++i) {
        Pieces slices;
        for (const Piece& shard : shards) {
            const Shape shape = shard.shape();
            if (laterRows <= 0 || shape.empty() || shape[0] != firstRows + (std::ssize(parts) - 1) * laterRows)
                return {};
            slices.push_back(
                cut(shard, 0, i == 0 ? 0 : firstRows + (i - 1) * laterRows, i == 0 ? firstRows : laterRows));
        }
        const std::vector<Pair> overlaps = overlapsOf(parts[i], slices);
        if (overlaps.empty()) return {};
        pairs.insert(pairs.end(), overlaps.begin(), overlaps.end());
    }
    return pairs;
}

}  // namespace

void Pairing::byRanks() {
    LayoutCache cache;
    for (int side = 0; side < 2; ++side, flip()) {
        const auto inFolder = [](const TensorEntry* entry) { return entry->name.find('/') != std::string::npos; };
        if (std::ranges::none_of(freeOthers, inFolder)) continue;
        const std::map<std::string, Pieces> references = shardsByName(freeReferences);
        for (const auto& [name, shards] : shardsByName(freeOthers)) {
            const auto same = references.find(name);
            if (!isSharded(shards) || (same != references.end() && same->second.size() >= shards.size())) continue;
            std::vector<Pair> overlaps = fusedOverlapsOf(projectionsOf(name, references), shards);
            // A runtime that gathers a fused layer's results cuts it like any other, so the values must tell.
            const auto agrees = [&](const Pair& pair) { return holdsValuesOf(pair.other, pair.reference, cache); };
            if (same != references.end() && 2 * std::ranges::count_if(overlaps, agrees) <= std::ssize(overlaps))
                overlaps = overlapsOf(same->second, shards);
            std::ranges::copy(overlaps, std::back_inserter(pairs));
        }
        dropPaired();
    }
}

void Pairing::addReplicas() {
    for (int side = 0; side < 2; ++side, flip()) {
        if (freeOthers.empty()) continue;
        std::map<std::string, Pair> wholePairs;
        for (const Pair& pair : pairs) {
            if (!pair.reference.part && !pair.other.part) wholePairs.emplace(nameInFile(pair.other.entry->name), pair);
        }
        for (const TensorEntry* entry : freeOthers) {
            const auto first = wholePairs.find(nameInFile(entry->name));
            if (first != wholePairs.end() && isSharded({first->second.other, {entry}}) &&
                roleOf(entry->name) == roleOf(first->second.other.entry->name) &&
                entry->shape == first->second.other.entry->shape)
                pairs.push_back({first->second.reference, {entry}, PairedBy::Rank});
        }
        dropPaired();
    }
}

}  // namespace layoutscope::auditing
