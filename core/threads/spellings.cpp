// Each spelling is guessed from a few places and then proved, so it does not matter how the layout was written.

#include "core/threads/spellings.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <random>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/slots.h"
#include "core/layout/pasted/linear_bases.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/layout/stage.h"
#include "core/layout/strides.h"

namespace layoutscope {
namespace {

/// In rising order, without 1. Of a huge extent, only those near either end.
std::vector<std::int64_t> divisorsOf(std::int64_t extent) {
    constexpr std::int64_t kLargestTried = 1 << 16;
    std::vector<std::int64_t> divisors;
    for (std::int64_t divisor = 1; divisor * divisor <= extent && divisor <= kLargestTried; ++divisor) {
        if (extent % divisor != 0) continue;
        divisors.push_back(extent / divisor);
        if (divisor > 1 && divisor * divisor != extent) divisors.push_back(divisor);
    }
    std::ranges::sort(divisors);
    std::erase(divisors, 1);
    return divisors;
}

/// Finds the CuTe layout of a function from indices to offsets.
class CuteFitter {
public:
    CuteFitter(Shape shape, std::function<std::int64_t(const Index&)> offsetOf)
        : m_shape(std::move(shape)), m_offsetOf(std::move(offsetOf)) {
        constexpr int kSamples = 64;
        for (const std::int64_t extent : m_shape) m_divisors.push_back(divisorsOf(extent));
        const std::int64_t count = elementCount(m_shape);
        std::mt19937_64 random(count);
        for (int sample = 0; sample < kSamples; ++sample) {
            const Index index = unflatten(m_shape, static_cast<std::int64_t>(random() % count));
            m_samples.emplace_back(index, m_offsetOf(index));
        }
    }

    /// Tries no swizzle, and then those within the lowest `offsetBits`, fewest bits first.
    std::optional<CuteLayout> fit(int offsetBits, const std::function<bool(const CuteLayout&)>& proves) {
        constexpr int kMostBits = 7;
        constexpr int kHighestBase = 10;
        int proofsLeft = 8;
        const auto fitWith = [&](Swizzle swizzle) -> std::optional<CuteLayout> {
            CuteLayout layout = guess(swizzle);
            return suitsSamples(layout) && proofsLeft-- > 0 && proves(layout) ? std::optional(layout) : std::nullopt;
        };
        if (auto layout = fitWith({})) return layout;
        for (const int sign : {1, -1}) {
            for (int bits = 1; bits <= kMostBits; ++bits) {
                for (int base = 0; base <= kHighestBase; ++base) {
                    for (int shift = bits; bits + base + shift <= offsetBits; ++shift) {
                        if (auto layout = fitWith({bits, base, sign * shift})) return layout;
                    }
                }
            }
        }
        return std::nullopt;
    }

private:
    std::int64_t offsetAlong(std::size_t axis, std::int64_t position) {
        const auto [known, isNew] = m_known.try_emplace({axis, position});
        if (isNew) {
            Index index(m_shape.size());
            index[axis] = position;
            known->second = m_offsetOf(index);
        }
        return known->second;
    }

    /// A leaf ends at the first divisor of the extent where its stride stops holding.
    CuteLayout guess(Swizzle swizzle) {
        CuteLayout layout{.start = swizzle(offsetAlong(0, 0)), .swizzle = swizzle};
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
            const auto stepTo = [&](std::int64_t position) {
                return swizzle(offsetAlong(axis, position)) - layout.start;
            };
            CuteLayout::Mode& mode = layout.modes.emplace_back();
            std::int64_t covered = 1;
            for (const std::int64_t end : m_divisors[axis]) {
                if (end % covered != 0) continue;
                const std::int64_t stride = stepTo(covered);
                const std::int64_t extent = end / covered;
                if (end < m_shape[axis] && stepTo(end) % extent == 0 && stepTo(end) / extent == stride) continue;
                mode.push_back({extent, stride});
                covered = end;
            }
        }
        return layout;
    }

    [[nodiscard]] bool suitsSamples(const CuteLayout& layout) const {
        try {
            if (layout.lowestOffset() < 0 || layout.highestOffset() < 0) return false;
        } catch (const Error&) {
            return false;  // A wrong guess can reach past every limit.
        }
        return std::ranges::all_of(m_samples,
                                   [&](const auto& sample) { return layout.offsetOf(sample.first) == sample.second; });
    }

    Shape m_shape;
    std::function<std::int64_t(const Index&)> m_offsetOf;
    std::vector<std::vector<std::int64_t>> m_divisors;
    std::vector<std::pair<Index, std::int64_t>> m_samples;
    std::map<std::pair<std::size_t, std::int64_t>, std::int64_t> m_known;
};

bool spells(const std::string& text, const Layout& layout) {
    try {
        return provenSameSlots(layout, Layout::make(text, layout.shape(), DType::UInt8));
    } catch (const Error&) {
        return false;  // It passes a limit of the notation.
    }
}

/// Whether it has more than strides can say.
bool reordersWithinAxes(const Stage& stage) {
    const auto* step = std::get_if<Rearrangement>(&stage.step);
    return step != nullptr && std::ranges::any_of(step->placements, [](const Placement& placement) {
               return placement.order == Placement::Order::Swizzled || placement.order == Placement::Order::Listed;
           });
}

std::string vectorsText(const std::vector<Index>& vectors) {
    std::vector<std::string> texts;
    texts.reserve(vectors.size());
    for (const Index& vector : vectors) texts.push_back(shapeText(vector));
    return fmt::format("[{}]", join(texts, ", "));
}

}  // namespace

std::optional<CuteLayout> asCute(const Layout& layout) {
    if (layout.elementCount() == 0 || layout.shape().empty()) return std::nullopt;
    const int offsetBits =
        std::ranges::any_of(layout.stages(), reordersWithinAxes) ? log2Of(2 * layout.slotCount() - 1) : 0;
    return CuteFitter(layout.shape(), [&](const Index& index) { return layout.slotOf(index); })
        .fit(offsetBits, [&](const CuteLayout& cute) { return spells(cute.text(), layout); });
}

std::string cuteText(const Layout& layout) {
    const std::optional<CuteLayout> cute = asCute(layout);
    return cute ? cute->text() : "";
}

std::string linearText(const Layout& layout) {
    const std::int64_t slots = layout.slotCount();
    if (slots != layout.elementCount() || slots < 2 || !isPowerOfTwo(slots) || sharesSlots(layout)) return {};
    std::vector<Index> bases;
    for (std::int64_t slot = 1; slot < slots; slot *= 2) {
        const std::optional<Index> index = layout.indexAt(slot);
        if (!index) return {};
        bases.push_back(*index);
    }
    std::string text = fmt::format("#ttg.shared_linear<{{offset = {}}}, alignment = 16>", vectorsText(bases));
    return spells(text, layout) ? text : "";
}

std::string cuteText(const ThreadLayout& threads) {
    const Shape& shape = threads.shape();
    const Shape counts{threads.threadCount(), threads.registerCount()};
    const Shape strides = denseStrides(shape);
    const auto positionOf = [&](const Index& owner) -> std::int64_t {
        const std::int32_t element = threads.elementAt({static_cast<int>(owner[0]), static_cast<int>(owner[1])});
        if (element == ThreadLayout::kNoElement) return -1;
        std::int64_t position = 0;
        for (std::size_t axis = shape.size(); axis-- > 0;)
            position = position * shape[axis] + element / strides[axis] % shape[axis];
        return position;
    };
    const auto proves = [&](const CuteLayout& cute) {
        Index owner(2);
        for (owner[0] = 0; owner[0] < counts[0]; ++owner[0]) {
            for (owner[1] = 0; owner[1] < counts[1]; ++owner[1]) {
                if (cute.offsetOf(owner) != positionOf(owner)) return false;
            }
        }
        return true;
    };
    const std::optional<CuteLayout> cute = CuteFitter(counts, positionOf).fit(log2Of(elementCount(shape)), proves);
    return cute ? cute->text() : "";
}

std::string linearText(const ThreadLayout& threads) {
    const int registers = threads.registerCount();
    const int count = threads.threadCount() * registers;
    if (!isPowerOfTwo(count) || !isPowerOfTwo(elementCount(threads.shape()))) return {};
    const auto elementAt = [&](int at) { return threads.elementAt({at / registers, at % registers}); };
    for (int at = 0; at < count; ++at) {
        if (elementAt(at) < 0 || elementAt(at) != (elementAt(at & (at - 1)) ^ elementAt(at & -at))) return {};
    }
    // Triton adds registers for elements that have no owner.
    for (std::int64_t element = 1; element < elementCount(threads.shape()); element *= 2) {
        if (threads.ownersOf(element).empty()) return {};
    }
    const auto vectors = [&](int first, int end) {
        std::vector<Index> all;
        for (int at = first; at < std::min(end, count); at *= 2)
            all.push_back(unflatten(threads.shape(), elementAt(at)));
        return vectorsText(all);
    };
    const int perWarp = registers * threads.lanesPerWarp();
    return fmt::format("#ttg.linear<{{register = {}, lane = {}, warp = {}, block = []}}>", vectors(1, registers),
                       vectors(registers, perWarp), vectors(perWarp, count));
}

}  // namespace layoutscope
