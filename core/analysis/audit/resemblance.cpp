#include "core/analysis/audit/resemblance.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

#include "core/analysis/measure/tolerance.h"
#include "core/analysis/search/likeness.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {
namespace {

constexpr double kEndTolerance = 0.07;  ///< Loose enough for any cast.
constexpr std::int64_t kSignedValues = 128;
/// Unrelated signatures differ in half their bits.
constexpr std::size_t kMostDifferentBits = 64;
constexpr std::size_t kMostReadInBucket = 32;
constexpr std::size_t kMostResembling = 4;
/// After so many tensors in a row that resemble none, only the likeliest orders are tried.
constexpr int kMostThoroughMisses = 16;
constexpr std::size_t kLikeliestOrders = 4;

}  // namespace

std::optional<Values> tryToOpen(const Piece& piece) {
    try {
        return piece.count() > 0 ? std::optional(piece.values()) : std::nullopt;
    } catch (const Error& error) {
        passOnLackOfRoom(error);
        return std::nullopt;
    }
}

double likenessOf(const Values& reference, const Sample& sample, const Values& other, LayoutCache& cache,
                  bool thorough) {
    if (reference.count() == 1 && other.count() == 1) return search::likeness(sample, std::array{other.at(0)});
    const auto among = [&](bool all) {
        return search::likeliestOf(cache.between(reference.shape(), other.shape(), all), sample, other).likeness;
    };
    const double likeness = among(false);
    return likeness < search::kNearlyEqual && thorough ? among(true) : likeness;
}

namespace {

/// 0 if they cannot be the same.
double likenessOfPieces(const Piece& other, const Piece& reference, LayoutCache& cache) {
    const std::optional<Values> before = tryToOpen(reference);
    const std::optional<Values> after = tryToOpen(other);
    const bool suits = before && after && Ends(*before).agreements(Ends(*after)) > 0;
    return suits ? likenessOf(*before, sampleOf(*before, search::kQuickSample), *after, cache, true) : 0;
}

}  // namespace

bool holdsValuesOf(const Piece& other, const Piece& reference, LayoutCache& cache) {
    return likenessOfPieces(other, reference, cache) >= search::kNearlyEqual;
}

bool isConstant(const Piece& piece) {
    const std::optional<Values> values = tryToOpen(piece);
    return !values || sampleOf(*values, search::kQuickSample).spread == 0;
}

std::vector<std::uint64_t> sampledBitsOf(const Piece& piece) {
    std::vector<std::uint64_t> bits;
    for (const double value : sampleOf(piece.values(), search::kQuickSample).values)
        bits.push_back(std::bit_cast<std::uint64_t>(value));
    return bits;
}

Ends::Ends(const Values& all) {
    for (const int end : {0, 1}) {
        const std::int64_t position = end * (all.count() - 1);
        values[end] = static_cast<float>(all.at(position));
        if (all.scheme()) all.read({position, position + 1}, &values[end], &steps[end]);
    }
}

int Ends::agreements(const Ends& other) const {
    const auto agree = [&](int end) {
        return Tolerance{kEndTolerance, 2.0 * (steps[end] + other.steps[end]) + 1e-6}.admits(values[end],
                                                                                             other.values[end])
                   ? 1
                   : 0;
    };
    return agree(0) + agree(1);
}

std::optional<double> numberIn(const TensorEntry* entry) {
    const std::optional<Values> values =
        entry != nullptr && Piece{entry}.count() == 1 ? tryToOpen({entry}) : std::nullopt;
    return values ? std::optional(values->at(0)) : std::nullopt;
}

bool isUniform(const Piece& piece) {
    const std::optional<Values> values = tryToOpen(piece);
    return values && (values->count() == 0 || isAll(piece, values->at(0)));
}

bool isAll(const Piece& piece, double value, double orAtMost) {
    constexpr std::int64_t kRunElems = 1 << 16;
    const std::optional<Values> values = tryToOpen(piece);
    std::vector<double> run;
    for (std::int64_t first = 0; values && first < values->count(); first += kRunElems) {
        run.resize(std::min(kRunElems, values->count() - first));
        values->read({first, first + std::ssize(run)}, run.data());
        if (!std::ranges::all_of(run, [&](double each) { return each == value || each <= orAtMost; })) return false;
    }
    return values.has_value();
}

// Short keys survive more changed bits, and long ones keep the buckets small.
ContentIndex::ContentIndex(const Entries& entries)
    : m_keyBits(std::min<std::size_t>(std::bit_width(entries.size()), kLongestKey)) {
    for (const TensorEntry* entry : entries) {
        const std::optional<Values> values = tryToOpen({entry});
        if (!values || values->count() < 2) continue;
        Shelf& shelf = m_shelves[values->shape()];
        if (shelf.positions.empty()) shelf.positions = drawPositions(values->count(), kSignedValues);
        const Signature signature = signatureOf(*values, shelf.positions);
        if (signature.none()) continue;
        for (std::size_t table = 0; table < kTables; ++table)
            shelf.tables[table][keyOf(signature, table)].push_back(shelf.entries.size());
        shelf.entries.push_back(entry);
        shelf.signatures.push_back(signature);
    }
}

ContentIndex::Signature ContentIndex::signatureOf(const Values& values, const Slots& slots) {
    std::vector<double> found;
    found.reserve(slots.size());
    for (const std::int64_t slot : slots) found.push_back(values.at(slot));
    const std::size_t count = found.size();
    Signature signature;
    for (std::size_t bit = 0; bit < signature.size(); ++bit) {
        const std::size_t apart = 1 + (count / 3 + bit / count) % (count - 1);
        signature[bit] = found[bit % count] > found[(bit + apart) % count];
    }
    return signature;
}

std::uint32_t ContentIndex::keyOf(const Signature& signature, std::size_t table) const {
    std::uint32_t key = 0;
    for (std::size_t bit = 0; bit < m_keyBits; ++bit) key = 2 * key + (signature[table * kLongestKey + bit] ? 1 : 0);
    return key;
}

Entries ContentIndex::near(const Shelf& shelf, const Signature& signature) const {
    std::set<std::pair<std::size_t, std::size_t>> byDistance;
    for (std::size_t table = 0; table < kTables; ++table) {
        const auto bucket = shelf.tables[table].find(keyOf(signature, table));
        if (bucket == shelf.tables[table].end()) continue;
        for (const std::size_t place :
             std::span(bucket->second).first(std::min(bucket->second.size(), kMostReadInBucket))) {
            const std::size_t distance = (shelf.signatures[place] ^ signature).count();
            if (distance <= kMostDifferentBits) byDistance.emplace(distance, place);
        }
    }
    Entries found;
    for (const auto& [distance, place] : byDistance) {
        if (found.size() < kMostResembling) found.push_back(shelf.entries[place]);
    }
    return found;
}

Entries ContentIndex::resembling(const Values& values, LayoutCache& cache) {
    Entries found;
    for (auto& [shape, shelf] : m_shelves) {
        const auto [known, isNew] = shelf.orders.try_emplace(values.shape());
        std::vector<Slots>& orders = known->second;
        for (const Layout& layout : isNew ? cache.between(shape, values.shape(), true) : std::vector<Layout>{}) {
            Slots& slots = orders.emplace_back();
            for (const std::int64_t position : shelf.positions)
                slots.push_back(layout.slotOf(unflatten(shape, position)));
        }
        const std::size_t tried =
            std::min(orders.size(), ++shelf.misses > kMostThoroughMisses ? kLikeliestOrders : SIZE_MAX);
        for (auto order = orders.begin(); order != orders.begin() + static_cast<std::ptrdiff_t>(tried); ++order) {
            const Signature signature = signatureOf(values, *order);
            const Entries nearby = signature.none() ? Entries{} : near(shelf, signature);
            if (nearby.empty()) continue;
            found.insert(found.end(), nearby.begin(), nearby.end());
            std::rotate(orders.begin(), order, order + 1);
            shelf.misses = 0;
            break;
        }
    }
    return found;
}

SourceFinder::SourceFinder(const Entries& candidates) {
    for (const TensorEntry* entry : candidates) m_bySize[Piece{entry}.count()].push_back(entry);
}

const TensorEntry* SourceFinder::find(const Piece& other, LayoutCache& cache) {
    constexpr std::size_t kFewCandidates = 8;
    const auto sized = m_bySize.find(other.count());
    if (sized == m_bySize.end() || isConstant(other)) return nullptr;
    const auto& [count, all] = *sized;
    const Values values = other.values();
    const Ends own(values);
    // Trained norms are nearly equal to each other, so only one that is within rounding ends the search.
    constexpr double kRounded = 1.99;
    const TensorEntry* best = nullptr;
    double most = 0;
    for (const TensorEntry* candidate :
         all.size() <= ContentIndex::kWorthwhile
             ? all
             : m_indices.try_emplace(count, all).first->second.resembling(values, cache)) {
        const auto [known, isNew] = m_ends.try_emplace(candidate);
        if (const auto opened = isNew ? tryToOpen({candidate}) : std::nullopt) known->second.emplace(*opened);
        // A few are soon tried, and noise may have moved their ends.
        const bool mayBeIt = known->second && (all.size() <= kFewCandidates || known->second->agreements(own) == 2);
        const double likeness = mayBeIt ? likenessOfPieces(other, {candidate}, cache) : 0;
        if (likeness >= search::kNearlyEqual && likeness > most) std::tie(best, most) = std::pair(candidate, likeness);
        if (most >= kRounded) break;
    }
    return best;
}

const TensorEntry* SourceFinder::findRescaled(const Values& other, const Layout& order) {
    constexpr std::size_t kMostTried = 256;
    constexpr std::int64_t kRows = 8;
    constexpr std::int64_t kColumns = 24;
    constexpr double kLeastCosine = 0.98;
    const Shape& shape = order.shape();
    const std::int64_t width = shape.size() < 2 || other.count() == 0 ? 0 : elementCount(shape) / shape[0];
    if (width < kRows) return nullptr;
    const auto suits = [&](const Values& candidate) {
        std::int64_t votes = 0;
        for (const std::int64_t row : drawPositions(shape[0], kRows)) {
            std::array<double, 3> sums{};
            for (const std::int64_t column : drawPositions(width, kColumns)) {
                const double x = candidate.at(row * width + column);
                const double y = other.at(order.slotOf(unflatten(shape, row * width + column)));
                sums = {sums[0] + x * y, sums[1] + x * x, sums[2] + y * y};
            }
            votes += std::abs(sums[0]) > kLeastCosine * std::sqrt(sums[1] * sums[2]) ? 1 : -1;
        }
        return votes > 0;
    };
    for (const TensorEntry* candidate : m_bySize[other.count()] | std::views::take(kMostTried)) {
        const std::optional<Values> values = Piece{candidate}.shape() == shape ? tryToOpen({candidate}) : std::nullopt;
        if (values && suits(*values)) return candidate;
    }
    return nullptr;
}

}  // namespace layoutscope::auditing
