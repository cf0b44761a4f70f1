// A layout is built a digit at a time, from the suspect's first slot outward. Each digit repeats the slots so far for
// further indices of one axis. Choosing it costs bits, and the ranks of the values that it pairs must earn them back.
// The search goes depth first, and starts again with more credit until its work is done.

#include "core/analysis/search/recover/by_order.h"

#include <bit>
#include <deque>
#include <map>
#include <ranges>

#include "core/analysis/search/changes/leads.h"
#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/recover/steps.h"
#include "core/base/arithmetic.h"
#include "core/layout/axis_names.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kOrderWork = 4'000'000;  ///< In pairs of values that are compared.
constexpr std::int64_t kChoiceWork = 6;         ///< Charged for each digit that is considered.
constexpr std::int64_t kRankedSample = 1024;
constexpr std::int64_t kCachedRanks = 1 << 14;
constexpr std::int64_t kMostSlotsPerElement = 32;

/// In bits, for each start in turn. Evidence beyond it is not kept, or a good start would pay for any ending.
constexpr int kFirstCredit = 8;
constexpr int kCreditStep = 3;
constexpr int kMostCredit = 26;
/// So many elements that are not zero stand for all the slots so far, and with the zeros at most the second number.
constexpr double kTriedElements = 24;
constexpr double kMostTriedElements = 256;
constexpr int kStretchElements = 8;  ///< A stretch with so many is judged, and the next begins.
/// How closely ranks may agree: across parts with their own scales, through noise, and nearly exactly.
constexpr std::array kCorrelations{0.75, 0.95, 0.995};
constexpr double kLostValueBits = 1;
/// A digit is followed until it is so far below its best evidence.
constexpr double kMostSetback = 10;
/// Of the ranks of the whole sample, under a finished layout.
constexpr double kLeastCorrelation = 0.3;

// What each choice costs, in bits.
constexpr double kUsualSizeBits = 3;  ///< A power of two, or a divisor of the axis.
constexpr double kOtherSizeBits = 3;  ///< Any other size, on top of its own logarithm.
constexpr double kVisibleGapBits = 1;
constexpr double kHiddenGapBits = 4;
constexpr double kFlipBits = 4;
constexpr double kByteOrderBits = 3;
constexpr double kFlushHeaderBits = 2;
constexpr double kHeaderBits = 4;

constexpr std::int64_t kHeaderUnitBytes = 8;
constexpr std::int64_t kMostHeaderBytes = 256;
constexpr std::int64_t kMostOddBlock = 32;  ///< A larger block is a power of two, or divides its axis.
constexpr std::int64_t kLargestBlock = 4096;
constexpr std::int64_t kLongestVisibleGap = 4096;
constexpr std::array<std::int64_t, 9> kPaddedBlocks{2, 3, 4, 5, 6, 8, 16, 32, 64};

/// Each value's rank, counted from that of zero. Only zero has the rank 0, and what is not finite has NaN.
class Ranks {
public:
    explicit Ranks(const SlotValues& values) : m_values(values), m_sorted(sortedSample(values, kRankedSample)) {
        std::erase(m_sorted, 0);
        m_zero = std::ranges::lower_bound(m_sorted, 0.0) - m_sorted.begin();
    }

    [[nodiscard]] std::int64_t count() const { return m_values.count(); }

    [[nodiscard]] float operator[](std::int64_t slot) {
        auto& [cached, rank] = m_cache[(slot + slot / kCachedRanks) % kCachedRanks];
        if (cached != slot) std::tie(cached, rank) = std::pair(slot, rankOf(m_values[slot]));
        return rank;
    }

private:
    [[nodiscard]] float rankOf(double value) const {
        if (value == 0 || !std::isfinite(value)) return value == 0 ? 0 : NAN;
        const std::ptrdiff_t below = std::ranges::lower_bound(m_sorted, value) - m_sorted.begin();
        return static_cast<float>(below - m_zero) + (value > 0 ? 0.5F : -0.5F);
    }

    SlotValues m_values;
    std::vector<double> m_sorted;
    std::ptrdiff_t m_zero = 0;
    std::vector<std::pair<std::int64_t, float>> m_cache{kCachedRanks, {-1, 0}};
};

/// How much likelier some pairs of ranks are if they belong together than by chance. Each stretch is judged alone, as
/// it may have a scale of its own.
class Evidence {
public:
    void add(float reference, float found) {
        m_open.add(reference, found);
        const bool isBlank = found == 0 || std::isnan(found);
        m_anyHeld = m_anyHeld || !isBlank;
        m_lost += isBlank && reference != 0 ? 1 : 0;
        m_telling += !isBlank && reference != 0 ? 1 : 0;
    }

    /// So far. Ends the stretch if it is long enough.
    double settle() {
        const double bits = m_settled + openBits();
        if (m_telling + m_lost >= kStretchElements) *this = Evidence(bits);
        return bits;
    }

    explicit Evidence(double settled = 0) : m_settled(settled) {}

private:
    /// Jeffreys' approximation to the likelihood of a correlation. Zeros together count as one point.
    [[nodiscard]] double openBits() const {
        // After some evidence, a stretch that is all blank may be the part that was never written.
        const double lost = m_anyHeld || m_settled <= 0 ? kLostValueBits * m_lost : 0;
        const double points = std::min<double>(m_open.count, m_telling + 1);
        if (points < 2 || m_open.ySquares() <= 0) return -lost;
        const double found = m_open.correlation();
        double best = -HUGE_VAL;
        for (const double supposed : kCorrelations) {
            best = std::max(best, (points - 1) / 2 * std::log2(1 - supposed * supposed) -
                                      (points - 1.5) * std::log2(1 - supposed * found));
        }
        return best - lost;
    }

    double m_settled;
    LineSums m_open;
    int m_telling = 0;
    int m_lost = 0;
    bool m_anyHeld = false;
};

/// Every `step`th index of an axis, `extent` times, `stride` slots apart.
struct PlacedDigit {
    std::size_t axis = 0;
    std::int64_t step = 1;
    std::int64_t stride = 1;
    std::int64_t extent = 1;
};

/// Where a search starts.
struct Opening {
    ByteReading reading;
    Ranks* found = nullptr;
    std::int64_t firstSlot = 0;
    std::optional<std::size_t> flipped;
    double bits = 0;
};

double bitsForSize(std::int64_t size, std::int64_t axisExtent) {
    const bool isUsual = std::has_single_bit(static_cast<std::uint64_t>(size)) || axisExtent % size == 0;
    return isUsual ? kUsualSizeBits : kOtherSizeBits + std::log2(static_cast<double>(size));
}

class DigitSearch {
public:
    explicit DigitSearch(const SearchInput& input)
        : m_input(input), m_shape(input.shape()), m_strides(denseStrides(m_shape)), m_reference(input.referenceValues) {
        const double zeros = input.sample.mode == 0 ? input.sample.modeShare : 0;
        m_mostTried = static_cast<std::size_t>(std::min(kTriedElements / (1 - zeros), kMostTriedElements));
    }

    [[nodiscard]] bool isSpent() const { return m_work <= 0; }

    std::optional<SlotTables> from(const Opening& opening, double credit) {
        m_input.throwIfStopped();
        m_opening = opening;
        m_mostCredit = credit;
        const std::size_t axis = opening.flipped.value_or(0);
        const Element first{opening.flipped ? (m_shape[axis] - 1) * m_strides[axis] : 0, opening.firstSlot};
        return grow({first}, credit - opening.bits) ? std::optional(tables()) : std::nullopt;
    }

private:
    struct Element {
        std::int64_t position = 0;
        std::int64_t slot = 0;
    };
    using Elements = std::vector<Element>;
    /// Each value to choose from, and its cost.
    using Choices = std::vector<std::pair<std::int64_t, double>>;

    struct Growth {
        PlacedDigit digit;
        double credit = 0;
        double excess = 0;  ///< Earned, but beyond the most credit that may be kept.
    };

    /// The least number of times that the slots so far must still be repeated, for one axis and for all.
    [[nodiscard]] std::int64_t repeatsOf(std::size_t axis) const {
        std::int64_t placed = 1;
        for (const PlacedDigit& digit : m_digits) placed *= digit.axis == axis ? digit.extent : 1;
        return ceilDiv(m_shape[axis], placed);
    }

    [[nodiscard]] std::int64_t repeats() const {
        std::int64_t product = 1;
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) product *= repeatsOf(axis);
        return product;
    }

    /// The step of the axis's next digit above `step`; 0 if there is none.
    [[nodiscard]] std::int64_t stepAbove(std::size_t axis, std::int64_t step) const {
        std::int64_t above = 0;
        for (const PlacedDigit& digit : m_digits) {
            if (digit.axis == axis && digit.step >= step && (above == 0 || digit.step < above)) above = digit.step;
        }
        return above;
    }

    /// A new digit lies in a gap between the axis's others, most often at its bottom.
    [[nodiscard]] Choices stepsOf(std::size_t axis, double credit) const {
        Choices steps;
        const auto addGap = [&](std::int64_t bottom) {
            const std::int64_t above = stepAbove(axis, bottom);
            const std::int64_t top = above > 0 ? above : m_shape[axis];
            if (bottom < top) steps.emplace_back(bottom, 0);
            const std::int64_t most = credit < kUsualSizeBits ? 0 : std::min((top - 1) / bottom, kLargestBlock);
            for (std::int64_t size = 2; size <= most; ++size) {
                const double bits = bitsForSize(size, m_shape[axis]);
                if (above % (bottom * size) == 0 && (size <= kMostOddBlock || bits == kUsualSizeBits))
                    steps.emplace_back(bottom * size, bits);
            }
        };
        addGap(1);
        for (const PlacedDigit& digit : m_digits) {
            if (digit.axis == axis) addGap(digit.step * digit.extent);
        }
        return steps;
    }

    /// The next digit follows the slots so far, or some padding after them, if the suspect has the room.
    [[nodiscard]] Choices strides() const {
        const PlacedDigit last = m_digits.empty() ? PlacedDigit{} : m_digits.back();
        const std::int64_t span = last.stride * last.extent;
        Ranks& found = *m_opening.found;
        const std::int64_t most = (found.count() - m_opening.firstSlot) / repeats();
        if (most <= span) return most == span ? Choices{{span, 0}} : Choices{};

        const auto rankAt = [&](std::int64_t offset) { return found[m_opening.firstSlot + offset]; };
        std::int64_t visible = span;
        while (visible < std::min(most, span + kLongestVisibleGap) &&
               (rankAt(visible) == rankAt(span) || std::isnan(rankAt(visible))))
            ++visible;
        Choices choices{{span, 0}};
        const auto add = [&](std::int64_t stride, double bits) {
            if (stride <= most && std::ranges::count(choices, stride, &Choices::value_type::first) == 0)
                choices.emplace_back(stride, bits);
        };
        if (visible > span + 1 || !std::isnormal(rankAt(span))) add(visible, kVisibleGapBits);
        const bool endsAxis = last.step * last.extent >= m_shape[last.axis];
        for (const std::int64_t block : kPaddedBlocks) {
            if (endsAxis) add(roundUp(last.extent, block) * last.stride, kHiddenGapBits);
            if (endsAxis && std::has_single_bit(static_cast<std::uint64_t>(block)))
                add(roundUp(span, block), kHiddenGapBits);
            if (std::ranges::count(m_shape, 1) > 0) add(span * block, kHiddenGapBits + 1);
        }
        return choices;
    }

    /// Calls `take` with each of the elements, moved `count` steps along the digit, that is still in the tensor.
    void forEachMoved(const Elements& elements, const PlacedDigit& digit, std::int64_t count, const auto& take) const {
        const std::int64_t stride = m_strides[digit.axis];
        const std::int64_t extent = m_shape[digit.axis];
        const std::int64_t shift = count * digit.step * (m_opening.flipped == digit.axis ? -1 : 1);
        const bool mayLeave = repeatsOf(digit.axis) < extent;
        for (const auto& [position, slot] : elements) {
            const std::int64_t index = mayLeave ? position / stride % extent + shift : 0;
            if (index >= 0 && index < extent && slot + count * digit.stride < m_opening.found->count())
                take(Element{position + shift * stride, slot + count * digit.stride});
        }
    }

    /// Adds the digit at each extent that its evidence can pay for.
    void follow(const Elements& elements, PlacedDigit digit, double credit, std::vector<Growth>& growths) {
        const std::int64_t above = stepAbove(digit.axis, digit.step);
        const std::int64_t longest = ceilDiv(above > 0 ? above : m_shape[digit.axis], digit.step);
        Evidence evidence;
        const auto add = [&](const Element& each) {
            evidence.add(m_reference[each.position], (*m_opening.found)[each.slot]);
        };
        // A few elements say nothing alone, so those before them join their stretch.
        if (elements.size() < kStretchElements) std::ranges::for_each(elements, add);
        const double before = Evidence(evidence).settle();
        const auto first = std::ssize(growths);
        double best = 0;
        for (digit.extent = 2; digit.extent <= longest && !isSpent(); ++digit.extent) {
            forEachMoved(elements, digit, digit.extent - 1, add);
            m_work -= std::ssize(elements) + kChoiceWork;
            const double gain = evidence.settle() - before;
            best = std::max(best, gain);
            if (gain < best - kMostSetback) break;
            if (above % (digit.step * digit.extent) != 0) continue;
            const double bits = digit.extent == longest ? 0 : bitsForSize(digit.extent, m_shape[digit.axis]);
            growths.push_back({digit, credit + gain - bits});
        }
        // Evidence that a shorter digit leaves unused counts against it.
        const double excess = std::max(credit + best - m_mostCredit, 0.0);
        for (Growth& growth : std::span(growths).subspan(first))
            growth = {growth.digit, growth.credit - excess, excess};
        growths.erase(std::remove_if(growths.begin() + first, growths.end(),
                                     [](const Growth& growth) { return growth.credit < 0; }),
                      growths.end());
    }

    std::vector<Growth> growthsOf(const Elements& elements, double credit) {
        std::vector<std::pair<std::size_t, Choices>> open;
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
            if (repeatsOf(axis) > 1) open.emplace_back(axis, stepsOf(axis, credit));
        }
        credit -= std::log2(static_cast<double>(open.size()));
        std::vector<Growth> growths;
        for (const auto& [stride, strideBits] : strides()) {
            for (const auto& [axis, steps] : open) {
                m_work -= kChoiceWork + std::ssize(steps);
                for (const auto& [step, stepBits] : steps) {
                    const auto continues = [&, at = axis, by = step, apart = stride](const PlacedDigit& last) {
                        return last.axis == at && last.step * last.extent == by && last.stride * last.extent == apart;
                    };
                    if (credit >= strideBits + stepBits && (m_digits.empty() || !continues(m_digits.back())))
                        follow(elements, {axis, step, stride}, credit - strideBits - stepBits, growths);
                }
            }
        }
        std::ranges::stable_sort(growths, std::greater{}, [](const Growth& each) { return each.credit + each.excess; });
        return growths;
    }

    /// Leaves the digits in place if they lead to a layout.
    bool grow(const Elements& elements, double credit) {
        if (repeats() == 1) return holdsForSample() && !m_input.picksFromWider(m_opening.reading, m_digits[0].stride);
        for (const auto& [digit, left, excess] : growthsOf(elements, credit)) {
            if (isSpent()) break;
            Elements more = elements;
            for (std::int64_t count = 1; count < digit.extent && more.size() < m_mostTried; ++count)
                forEachMoved(elements, digit, count, [&](const Element& each) { more.push_back(each); });
            m_work -= kChoiceWork + std::ssize(more);
            m_digits.push_back(digit);
            if (grow(more, left)) return true;
            m_digits.pop_back();
        }
        return false;
    }

    [[nodiscard]] std::int64_t offsetOf(std::size_t axis, std::int64_t index) const {
        if (m_opening.flipped == axis) index = m_shape[axis] - 1 - index;
        std::int64_t offset = 0;
        for (const PlacedDigit& digit : m_digits)
            offset += digit.axis == axis ? index / digit.step % digit.extent * digit.stride : 0;
        return offset;
    }

    bool holdsForSample() {
        LineSums sums;
        for (const Index& index : m_input.sample.indices | std::views::take(kRankedSample / 4)) {
            std::int64_t slot = m_opening.firstSlot;
            for (std::size_t axis = 0; axis < index.size(); ++axis) slot += offsetOf(axis, index[axis]);
            if (slot >= m_opening.found->count()) return false;
            sums.add(m_reference[flatten(m_shape, index)], (*m_opening.found)[slot]);
            m_work -= kChoiceWork;
        }
        return sums.correlation() >= kLeastCorrelation;
    }

    [[nodiscard]] SlotTables tables() const {
        SlotTables tables{.origin = m_opening.firstSlot};
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
            AxisOffsets& offsets = tables.offsets.emplace_back();
            for (std::int64_t i = 0; i < m_shape[axis]; ++i) offsets.push_back(offsetOf(axis, i));
        }
        return tables;
    }

    const SearchInput& m_input;
    Shape m_shape;
    Shape m_strides;
    Ranks m_reference;
    std::size_t m_mostTried = 0;
    std::int64_t m_work = kOrderWork;
    Opening m_opening;
    double m_mostCredit = 0;
    std::vector<PlacedDigit> m_digits;  ///< Innermost first.
};

/// Floats of one width have one order, so the first stands for all.
std::vector<ByteReading> readingsByOrder(const SearchInput& input) {
    std::vector<ByteReading> readings;
    for (const ByteReading& reading : input.readings()) {
        const auto hasItsOrder = [&](const ByteReading& each) {
            return isFloat(each.dtype) && bitsOf(each.dtype) == bitsOf(reading.dtype) &&
                   each.bigEndian == reading.bigEndian;
        };
        const std::int64_t share = input.slots(reading).count() / input.reference.count();
        if (input.isUsual(reading.dtype) && share >= 1 && share <= kMostSlotsPerElement &&
            std::ranges::none_of(readings, hasItsOrder))
            readings.push_back(reading);
    }
    return readings;
}

void addOpenings(const SearchInput& input, const ByteReading& reading, Ranks& found, std::vector<Opening>& openings) {
    const std::int64_t spare = found.count() - input.reference.count();
    std::map<std::int64_t, double> firstSlots{{0, 0}};
    if (!(input.labelled && input.options.trustLabel)) {
        firstSlots.emplace(spare, kFlushHeaderBits);
        for (std::int64_t units = 1; units * kHeaderUnitBytes <= kMostHeaderBytes; ++units) {
            const bool isUsual = std::has_single_bit(static_cast<std::uint64_t>(units));
            firstSlots.emplace(units * kHeaderUnitBytes * 8 / bitsOf(reading.dtype),
                               kHeaderBits + (isUsual ? 0 : std::log2(static_cast<double>(units))));
        }
    }
    // The reading with the least padding goes first.
    const double readingBits =
        (reading.bigEndian ? kByteOrderBits : 0) +
        std::log2(static_cast<double>(found.count()) / static_cast<double>(input.reference.count()));
    for (const auto& [slot, bits] : firstSlots) {
        if (slot > spare) break;
        openings.push_back({reading, &found, slot, std::nullopt, readingBits + bits});
        for (std::size_t axis = 0; axis < input.shape().size(); ++axis) {
            if (input.shape()[axis] > 1)
                openings.push_back({reading, &found, slot, axis, readingBits + bits + kFlipBits});
        }
    }
}

std::optional<OrderedLayout> layoutWith(const SlotTables& tables, ByteReading reading, const SearchInput& input) {
    const std::optional<Factored> factored =
        factorTables(tables, axisNamesOf(input.shape()), SlotFinder(input, reading), Border::Mode::Constant);
    const std::optional<Layout> layout =
        factored ? tryLayout(factored->pattern, input.shape(), reading.dtype) : std::nullopt;
    if (!layout) return std::nullopt;
    return OrderedLayout{{*layout, reading.dtype, reading.bigEndian, bytesFor(reading.dtype, factored->firstSlot)},
                         factored->descriptionBits};
}

}  // namespace

std::optional<OrderedLayout> layoutByOrder(const SearchInput& input) {
    if (!isRecoverable(input)) return std::nullopt;
    std::deque<Ranks> ranks;
    std::vector<Opening> openings;
    for (const ByteReading& reading : readingsByOrder(input)) {
        if (input.slots(reading).count() <= kMostSlots)
            addOpenings(input, reading, ranks.emplace_back(input.slots(reading)), openings);
    }
    if (openings.empty()) return std::nullopt;
    std::ranges::stable_sort(openings, {}, &Opening::bits);
    DigitSearch search(input);
    for (int credit = kFirstCredit; credit <= kMostCredit; credit += kCreditStep) {
        for (const Opening& opening : openings) {
            if (search.isSpent()) return std::nullopt;
            const std::optional<SlotTables> tables = search.from(opening, credit + openings.front().bits);
            if (tables) return layoutWith(*tables, opening.reading, input);
        }
    }
    return std::nullopt;
}

}  // namespace layoutscope::search
