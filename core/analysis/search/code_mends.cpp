#include "core/analysis/search/code_mends.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace layoutscope::search {
namespace {

using Kind = Mend::Kind;

/// Packers fill 32-bit words, even where the file calls them bytes.
constexpr int kPackedWordBits = 32;
constexpr int kLongestPackedRun = 256;

template <typename PlaceOf>
FieldOrder orderOf(FieldPattern pattern, int run, const PlaceOf& placeOf) {
    FieldOrder order{pattern, std::vector<int>(run)};
    for (int i = 0; i < run; ++i) order.places[i] = placeOf(i);
    return order;
}

int placeIn(const std::vector<int>& places, int i) {
    const auto run = static_cast<int>(places.size());
    return run == 0 ? i : i - i % run + places[i % run];
}

bool areSameOrder(const std::vector<int>& a, const std::vector<int>& b) {
    for (int i = 0; i < std::max(std::ssize(a), std::ssize(b)); ++i) {
        if (placeIn(a, i) != placeIn(b, i)) return false;
    }
    return true;
}

/// Each once. @pre `bits` is a power of two, up to 16.
std::vector<FieldOrder> namedOrders(int bits) {
    const int inByte = std::max(8 / bits, 1);
    const int inWord = kPackedWordBits / bits;
    std::vector<FieldOrder> orders{{}};
    const auto add = [&](FieldOrder order) {
        const auto isSame = [&](const FieldOrder& known) { return areSameOrder(known.places, order.places); };
        if (std::ranges::none_of(orders, isSame)) orders.push_back(std::move(order));
    };
    add(orderOf(FieldPattern::HighFirst, inByte, [&](int i) { return inByte - 1 - i; }));
    add(orderOf(FieldPattern::Reversed, inWord, [&](int i) { return inWord - 1 - i; }));
    add(orderOf(FieldPattern::BytesSwapped, inWord, [&](int i) { return i ^ (inWord - inByte); }));
    for (int run = 4; run <= kLongestPackedRun; run *= 2) {
        const auto inHalves = [&](int i) { return i % (run / inByte) * inByte + i / (run / inByte); };
        add(orderOf(FieldPattern::EvensFirst, run, [&](int i) { return i / 2 + i % 2 * (run / 2); }));
        if (run <= inByte) continue;
        add(orderOf(FieldPattern::Halves, run, inHalves));
        add(orderOf(FieldPattern::HalvesHighFirst, run, [&](int i) { return inHalves(i) ^ (inByte - 1); }));
    }
    return orders;
}

FieldOrder withName(std::vector<int> places, int bits) {
    for (FieldOrder& order : namedOrders(bits)) {
        if (areSameOrder(order.places, places)) return order;
    }
    return {FieldPattern::Other, std::move(places)};
}

Mend repackingAs(const FieldOrder& found, const FieldOrder& expected, bool codes, bool zeros) {
    return {.codes = codes,
            .zeros = zeros,
            .found = found,
            .expected = expected,
            .edit = [codes, zeros, places = found.places](Quantisation& edited) {
                if (codes) edited.codes.order = places;
                if (zeros) edited.zeros->order = places;
            }};
}

void addRepackings(const Quantisation& description, std::vector<Mend>& mends) {
    for (const auto& [codes, zeros] : {std::pair{true, false}, {true, true}, {false, true}}) {
        if (zeros && (!description.zeros || description.zeros->bits != description.codes.bits)) continue;
        const Fields& fields = codes ? description.codes : *description.zeros;
        if (fieldsPerWord(fields) > 0) {
            const FieldOrder expected = withName(fields.order, fields.bits);
            for (const FieldOrder& order : namedOrders(fields.bits)) {
                if (order.places != expected.places) mends.push_back(repackingAs(order, expected, codes, zeros));
            }
        } else if (bitsOf(fields.words.dtype) > std::max(fields.bits, 8)) {
            const auto swapBytes = [codes, zeros](Quantisation& edited) {
                if (codes) edited.codes.words.bigEndian = !edited.codes.words.bigEndian;
                if (zeros) edited.zeros->words.bigEndian = !edited.zeros->words.bigEndian;
            };
            mends.push_back({.codes = codes, .zeros = zeros, .found = {FieldPattern::BytesSwapped}, .edit = swapBytes});
        }
    }
}

/// A ggml type shows its order by where it says that the codes of a block lie.
void addBlockRepackings(const Quantised& weight, const WeightTerms& terms, std::vector<Mend>& mends) {
    const auto run = static_cast<int>(terms.scheme.block.back());
    std::vector<std::int64_t> firstBits;
    int bits = 0;
    for (int i = 0; i < run; ++i) {
        const std::vector<CodeBits> place = weight.elementAt(i).bits;
        if (place.empty()) return;
        firstBits.push_back(8 * place[0].byte + place[0].firstBit);
        bits = place[0].count;
    }
    if (bits != 1 && bits != 2 && bits != 4) return;
    std::vector<int> elementIn(run);
    std::iota(elementIn.begin(), elementIn.end(), 0);
    std::ranges::stable_sort(elementIn, {}, [&](int i) { return firstBits[i]; });
    std::vector<int> places(run);
    for (int place = 0; place < run; ++place) places[elementIn[place]] = place;
    const FieldOrder expected = withName(places, bits);
    for (const FieldOrder& order : namedOrders(bits)) {
        if (std::ssize(order.places) > run || order.places == expected.places) continue;
        std::vector<int> sources(run);
        for (int i = 0; i < run; ++i) sources[i] = elementIn[placeIn(order.places, i)];
        // High bits that are stored apart may have moved with the low ones, or not.
        for (const int lowBits : {0, bits}) {
            if (lowBits > 0 && lowBits >= terms.wholeBits) continue;
            const auto reorder = [sources, lowBits](WeightTerms& changed) {
                changed.levels = reorderedInRuns(changed.levels, sources, lowBits);
            };
            mends.push_back({.codes = true, .found = order, .expected = expected, .change = reorder});
        }
    }
}

template <typename Map>
Values mappedBy(const Values& source, Map map) {
    return derivedFrom(source, [source, map](SlotRange range, float* numbers, float* steps) {
        source.read(range, numbers, steps);
        std::transform(numbers, numbers + range.size(), numbers, map);
    });
}

void addZeroMends(const Quantisation* description, const WeightTerms& terms, std::vector<Mend>& mends) {
    const bool hasZeros = description != nullptr && description->zeros;
    if (hasZeros && description->zeros->storedLessOne) {
        mends.push_back(
            {.fault = Fault::ZeroPoint, .kind = Kind::OtherGptqFormat, .amount = -1, .edit = [](Quantisation& edited) {
                 edited.zeros->storedLessOne = false;
             }});
    } else if (hasZeros && bitsOf(description->zeros->words.dtype) > std::max(description->zeros->bits, 8)) {
        mends.push_back(
            {.fault = Fault::ZeroPoint, .kind = Kind::OtherGptqFormat, .amount = 1, .edit = [](Quantisation& edited) {
                 edited.zeros->storedLessOne = true;
             }});
    }
    const int half = 1 << (terms.wholeBits - 1);
    for (const int amount : {1, -1, half, -half}) {
        const auto shift = [by = static_cast<float>(amount)](WeightTerms& changed) {
            changed.levels = mappedBy(changed.levels, [by](float level) { return level - by; });
        };
        mends.push_back({.fault = Fault::ZeroPoint, .kind = Kind::ZerosOff, .amount = amount, .change = shift});
    }
    if (!hasZeros && !terms.addsOffsets) return;
    mends.push_back({.fault = Fault::ZeroPoint, .kind = Kind::ZerosNegated, .change = [](WeightTerms& changed) {
                         changed.offsets = mappedBy(changed.offsets, std::negate<float>());
                     }});
}

void addSignMends(const Quantisation* description, const WeightTerms& terms, std::vector<Mend>& mends) {
    const float half = std::ldexp(1.0F, terms.wholeBits - 1);
    const bool isSigned = terms.isSigned;
    const bool hasZeros = description != nullptr && description->zeros && !isFloat(description->zeros->dtype);
    const float zeroPoint = hasZeros ? static_cast<float>(description->zeroPoint) : 0;
    // The two can give the same values. Whole bytes have a label that can be changed, and packed codes seldom do.
    const auto kinds = terms.wholeBits < 8 ? std::array{Kind::TopBitFlipped, Kind::Mislabelled}
                                           : std::array{Kind::Mislabelled, Kind::TopBitFlipped};
    for (const auto& [codes, zeros] : {std::pair{true, false}, {true, true}, {false, true}}) {
        for (const Kind kind : kinds) {
            if (zeros && !hasZeros) continue;
            const auto meant = [=](float number) {
                const bool upper = number >= (isSigned ? 0 : half);
                if (kind == Kind::TopBitFlipped) return upper ? number - half : number + half;
                return isSigned ? number + (upper ? 0 : 2 * half) : number - (upper ? 2 * half : 0);
            };
            const auto meantZero = [=](float zero) { return meant(zero - zeroPoint) + zeroPoint; };
            mends.push_back({.fault = Fault::Sign,
                             .kind = kind,
                             .codes = codes,
                             .zeros = zeros,
                             .readAsSigned = isSigned,
                             .change = [meant, meantZero, codes, zeros](WeightTerms& changed) {
                                 if (codes) changed.levels = mappedBy(changed.levels, meant);
                                 if (zeros) changed.offsets = mappedBy(changed.offsets, meantZero);
                             }});
        }
    }
}

}  // namespace

std::vector<Mend> codeMends(const Quantised& weight, const WeightTerms& terms) {
    std::vector<Mend> mends;
    const Quantisation* description = weight.description();
    if (terms.wholeBits > 0) {
        addZeroMends(description, terms, mends);
        addSignMends(description, terms, mends);
    }
    if (description != nullptr) {
        addRepackings(*description, mends);
    } else {
        addBlockRepackings(weight, terms, mends);
    }
    return mends;
}

int fieldsPerWord(const Fields& fields) {
    const bool packed = fields.bits < 8 || (fields.bits == 8 && bitsOf(fields.words.dtype) > 8);
    const bool aligned = std::has_single_bit(static_cast<unsigned>(fields.bits)) &&
                         std::ranges::all_of(fields.strideBits, [&](std::int64_t by) { return by % fields.bits == 0; });
    return packed && aligned ? kPackedWordBits / fields.bits : 0;
}

Mend repacking(const Quantisation& description, std::vector<int> places, bool codes, bool zeros) {
    const Fields& fields = codes ? description.codes : *description.zeros;
    return repackingAs(withName(std::move(places), fields.bits), withName(fields.order, fields.bits), codes, zeros);
}

Values reorderedInRuns(const Values& levels, std::vector<int> sources, int lowBits) {
    return derivedFrom(levels,
                       [levels, sources = std::move(sources), lowBits](SlotRange range, float* out, float* gaps) {
                           const std::int64_t run = std::ssize(sources);
                           const auto sourceOf = [&](std::int64_t position) {
                               return position - position % run + sources[position % run];
                           };
                           if (range.size() == 1 && lowBits == 0) {
                               levels.read({sourceOf(range.begin), sourceOf(range.begin) + 1}, out, gaps);
                               return;
                           }
                           const SlotRange runs{range.begin / run * run, roundUp(range.end, run)};
                           std::vector<float> stored(runs.size());
                           std::vector<float> storedGaps(runs.size());
                           levels.read(runs, stored.data(), storedGaps.data());
                           const int mask = (1 << lowBits) - 1;
                           for (std::int64_t i = 0; i < range.size(); ++i) {
                               const std::int64_t own = range.begin + i - runs.begin;
                               const std::int64_t source = sourceOf(own);
                               out[i] = lowBits == 0 ? stored[source]
                                                     : static_cast<float>((static_cast<int>(stored[own]) & ~mask) |
                                                                          (static_cast<int>(stored[source]) & mask));
                               if (gaps != nullptr) gaps[i] = storedGaps[source];
                           }
                       });
}

}  // namespace layoutscope::search
