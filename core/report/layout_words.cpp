#include "core/report/layout_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/search/changes/picture_shape.h"
#include "core/base/text.h"
#include "core/layout/description.h"
#include "core/layout/stage.h"

namespace layoutscope {
namespace {

using Phrases = std::vector<std::string>;

/// "0 to 9, 19 to 39, 10 to 18". Short runs are written out.
std::string listText(const std::vector<std::int64_t>& list) {
    constexpr std::ptrdiff_t kLeastRun = 4;
    Phrases parts;
    for (auto run = list.begin(); run != list.end();) {
        auto last = std::adjacent_find(run, list.end(), [](std::int64_t a, std::int64_t b) { return b != a + 1; });
        if (last == list.end()) --last;
        if (last - run + 1 < kLeastRun) last = run;
        parts.push_back(last == run ? std::to_string(*run) : fmt::format("{} to {}", *run, *last));
        run = last + 1;
    }
    return join(parts, ", ");
}

class StageWords {
public:
    /// `merged` is mergedAxes() of the stage before, or empty.
    StageWords(const Stage& stage, const Rearrangement& step, std::vector<Phrases> merged)
        : m_stage(stage), m_step(step), m_merged(std::move(merged)) {
        m_merged.resize(step.inputs.size());
        m_axisOf.resize(step.factors.size());
        for (std::size_t axis = 0; axis < step.inputs.size(); ++axis) {
            for (const int factor : step.inputs[axis]) m_axisOf[factor] = axis;
        }
        for (const Placement& placement : step.placements) {
            if (extentOf(placement.factor) > 1) m_order.push_back(placement.factor);
        }
    }

    /// For each axis of the result, the axes that it is made of.
    [[nodiscard]] std::vector<Phrases> mergedAxes() const {
        std::vector<Phrases> merged;
        for (const std::vector<int>& output : m_step.outputs) {
            Phrases& names = merged.emplace_back();
            for (const int placement : output) {
                const std::string name = stemOf(m_axisOf[m_step.placements[placement].factor]);
                if (std::ranges::count(names, name) == 0) names.push_back(name);
            }
        }
        return merged;
    }

    void addTo(Phrases& phrases) const {
        for (std::size_t axis = 0; axis < m_step.inputs.size(); ++axis) {
            if (cutsMerged(axis))
                phrases.push_back(
                    fmt::format("the axes {} are merged into one, {}", join(m_merged[axis], " "), stemOf(axis)));
        }
        bool scattered = false;
        for (std::size_t axis = 0; axis < m_step.inputs.size(); ++axis)
            scattered = addSplit(axis, phrases) || scattered;
        for (const Placement& placement : m_step.placements) addOrder(placement, phrases);
        if (std::ranges::is_sorted(m_order, {}, [&](int factor) { return m_axisOf[factor]; })) return;
        if (m_step.inputs.size() == 2 && !scattered) {
            phrases.emplace_back("it is transposed");
            return;
        }
        Phrases names;
        for (const Placement& placement : m_step.placements) names.push_back(m_step.factors[placement.factor].name);
        phrases.push_back("the order in memory is " + join(names, " "));
    }

private:
    [[nodiscard]] std::int64_t extentOf(int factor) const { return m_step.factors[factor].extent; }

    [[nodiscard]] bool cutsMerged(std::size_t axis) const {
        return m_merged[axis].size() > 1 && m_step.inputs[axis].size() > 1;
    }

    /// "c" for `(c1 c0)`.
    [[nodiscard]] std::string stemOf(std::size_t axis) const {
        const std::string& first = m_step.factors[m_step.inputs[axis].front()].name;
        return m_step.inputs[axis].size() == 1 ? first : first.substr(0, first.find_first_of("0123456789"));
    }

    [[nodiscard]] std::string axisName(std::size_t axis) const {
        if (cutsMerged(axis) || m_step.inputs.size() > 2) return stemOf(axis);
        return m_step.inputs.size() == 1 ? "the axis" : axis == 0 ? "the row axis" : "the column axis";
    }

    [[nodiscard]] std::string extentsText(const std::vector<int>& factors) const {
        Phrases extents;
        for (const int factor : factors) extents.push_back(std::to_string(extentOf(factor)));
        return join(extents, "×");
    }

    /// Returns whether the axis's pieces lie apart.
    bool addSplit(std::size_t axis, Phrases& phrases) const {
        const auto ofAxis = [&](int factor) { return m_axisOf[factor] == axis; };
        std::vector<int> placed;
        std::ranges::copy_if(m_order, std::back_inserter(placed), ofAxis);
        std::vector<int> source = placed;
        std::ranges::sort(source);
        if (std::ranges::adjacent_find(source) != source.end()) {
            phrases.push_back(fmt::format("{} lies along a diagonal", axisName(axis)));
            return true;
        }
        if (placed.size() < 2) return false;
        if (!std::equal(placed.begin(), placed.end(), std::ranges::find_if(m_order, ofAxis))) {
            phrases.push_back(fmt::format("{} is cut into blocks of {}", axisName(axis),
                                          extentsText({source.begin() + 1, source.end()})));
            return true;
        }
        if (placed != source) phrases.push_back(regrouping(axis, source, placed));
        return false;
    }

    [[nodiscard]] std::string regrouping(std::size_t axis, const std::vector<int>& source,
                                         const std::vector<int>& placed) const {
        const std::size_t count = source.size();
        const bool swapsLastTwo =
            count <= 3 && placed[count - 1] == source[count - 2] && placed[count - 2] == source[count - 1];
        const std::int64_t outer = extentOf(source[count - 2]);
        const std::int64_t inner = extentOf(source[count - 1]);
        if (!swapsLastTwo || (outer != 2 && inner != 2)) {
            Phrases order;
            for (const int factor : placed)
                order.push_back(std::to_string(std::ranges::find(source, factor) - source.begin()));
            const std::string result =
                count == 2 ? "as " + extentsText(placed) : "with its parts as " + join(order, ", ");
            return fmt::format("{}, taken as {}, is flattened in another order, {}", axisName(axis),
                               extentsText(source), result);
        }
        const std::int64_t groups = count == 3 ? extentOf(source[0]) : 1;
        std::string text =
            fmt::format("in each group of {} along {}, {}", outer * inner, axisName(axis),
                        outer == 2 ? "the two halves are interleaved" : "the even entries come before the odd");
        if (axis == 0 && m_step.inputs.size() <= 2) {
            text += fmt::format(" (the rotary permutation for {} head{}{})", groups, groups == 1 ? "" : "s",
                                outer == 2 ? "" : ", undone");
        }
        return text;
    }

    void addOrder(const Placement& placement, Phrases& phrases) const {
        if (placement.order == Placement::Order::Same) return;
        const std::size_t axis = m_axisOf[placement.factor];
        std::int64_t block = 1;
        for (const int factor : m_step.inputs[axis]) block *= factor > placement.factor ? extentOf(factor) : 1;
        const std::int64_t span = block * extentOf(placement.factor);
        std::string subject =
            block == 1 ? axisName(axis) + " is" : fmt::format("blocks of {} along {} are", block, axisName(axis));
        if (span < m_stage.input.shape[axis]) subject = fmt::format("in each group of {}, {}", span, subject);
        const std::vector<std::int64_t>& list = placement.elementAt;
        const auto breaksRoll = [&](std::int64_t a, std::int64_t b) { return b != (a + 1) % std::ssize(list); };
        if (list.size() > 4 && std::ranges::adjacent_find(list, breaksRoll) == list.end()) {
            phrases.push_back(fmt::format("{} rolled by {}", subject, placement.positionOf[0]));
        } else if (placement.order == Placement::Order::Listed) {
            phrases.push_back(fmt::format("{} in the order {}", subject, listText(list)));
        } else {
            phrases.push_back(subject + (placement.order == Placement::Order::Flipped ? " reversed" : " swizzled"));
        }
    }

    const Stage& m_stage;
    const Rearrangement& m_step;
    std::vector<Phrases> m_merged;
    std::vector<std::size_t> m_axisOf;  ///< For each factor.
    std::vector<int> m_order;           ///< The factors larger than 1, in memory order.
};

/// The factors in memory order, if the layout is one stage that only splits and reorders axes. Else empty.
std::vector<int> factorOrderOf(const Layout& layout) {
    const auto* step = std::get_if<Rearrangement>(&layout.stages()[0].step);
    if (step == nullptr || layout.stages().size() > 1 || layout.slotCount() != layout.elementCount()) return {};
    std::vector<int> order;
    for (const Placement& placement : step->placements) {
        if (placement.order != Placement::Order::Same) return {};
        order.push_back(placement.factor);
    }
    return order;
}

/// Empty unless the layout only gives a picture's channels, rows and columns other strides.
Phrases pictureWords(const Layout& layout) {
    const std::optional<PictureShape> picture = PictureShape::of(layout.shape());
    if (!picture || picture->channels == 1) return {};
    const auto slotOf = [&](const PictureShape::Pixel& pixel) {
        return layout.slotOf(unflatten(layout.shape(), picture->positionOf(pixel)));
    };
    const std::int64_t first = slotOf({});
    const std::int64_t channel = slotOf({0, 1, 0, 0}) - first;
    const std::int64_t pitch = slotOf({0, 0, 1, 0}) - first;
    const std::int64_t column = slotOf({0, 0, 0, 1}) - first;
    const bool interleaved = std::abs(channel) == 1;
    if (first != (channel < 0 ? -2 * channel : 0) || column < 1 || pitch < column * picture->width ||
        (!interleaved && column != 1))
        return {};
    for (std::int64_t i = 0; i < std::max(picture->height, picture->width); ++i) {
        const PictureShape::Pixel pixel{0, i % 3, i % picture->height, i % picture->width};
        if (slotOf(pixel) != first + pixel.channel * channel + pixel.row * pitch + pixel.column * column) return {};
    }
    Phrases phrases;
    if (channel < 0) phrases.emplace_back("red and blue changed places (BGR against RGB)");
    if (interleaved != picture->channelsLast)
        phrases.emplace_back(interleaved ? "the channels come last (HWC)" : "the channels come first (CHW)");
    if (interleaved && column > picture->channels)
        phrases.push_back(fmt::format("each pixel is padded to {} channels", column));
    if (pitch > column * picture->width)
        phrases.push_back(
            fmt::format("the row pitch is {} elements, where a row has {}", pitch, column * picture->width));
    const std::int64_t planes = picture->images * (interleaved ? 1 : picture->channels);
    return layout.slotCount() == planes * picture->height * pitch &&
                   (interleaved || std::abs(channel) == picture->height * pitch)
               ? phrases
               : Phrases{};
}

/// Empty unless the layout only leaves gaps after the rows or the planes.
Phrases pitchWords(const Layout& layout) {
    constexpr std::int64_t kChecks = 64;
    const Shape& shape = layout.shape();
    Shape strides(shape.size());
    Phrases phrases;
    std::int64_t dense = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        Index step(shape.size());
        step[axis] = 1;
        strides[axis] = shape[axis] > 1 ? layout.slotOf(step) : dense;
        const std::size_t depth = shape.size() - 1 - axis;
        if (strides[axis] < dense || (strides[axis] > dense && depth != 1 && depth != 2)) return {};
        if (strides[axis] > dense)
            phrases.push_back(fmt::format("the {0} pitch is {1} elements, where a {0} has {2}",
                                          depth == 1 ? "row" : "plane", strides[axis], dense));
        dense = strides[axis] * shape[axis];
    }
    const auto isStrided = [&](std::int64_t position) {
        const Index index = unflatten(shape, position);
        return layout.slotOf(index) == std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
    };
    const bool hasBorder = std::ranges::any_of(
        layout.stages(), [](const Stage& stage) { return std::holds_alternative<Border>(stage.step); });
    return !phrases.empty() && !hasBorder && dense == layout.slotCount() &&
                   std::ranges::all_of(drawPositions(layout.elementCount(), kChecks), isStrided)
               ? phrases
               : Phrases{};
}

/// Empty unless each bit of a position stays where it is, and some are also XORed into others.
Phrases swizzleWords(const Layout& layout) {
    if (layout.slotCount() != layout.elementCount() || layout.pattern().find('^') == std::string::npos) return {};
    struct Xor {
        int source = 0;
        int target = 0;
        int count = 1;
    };
    std::vector<Xor> xors;
    for (int source = 0; std::int64_t{1} << source < layout.elementCount(); ++source) {
        const std::uint64_t bit = std::uint64_t{1} << source;
        const auto slot =
            static_cast<std::uint64_t>(layout.slotOf(unflatten(layout.shape(), static_cast<std::int64_t>(bit))));
        if ((slot & bit) == 0) return {};
        for (std::uint64_t rest = slot ^ bit; rest != 0; rest &= rest - 1) {
            const int target = std::countr_zero(rest);
            const auto run = std::ranges::find_if(xors, [&](const Xor& each) {
                return each.source + each.count == source && each.target + each.count == target;
            });
            run != xors.end() ? void(++run->count) : xors.push_back({source, target});
        }
    }
    const auto bitsFrom = [](int first, int count) {
        return count == 1 ? fmt::format("bit {}", first) : fmt::format("bits {} to {}", first, first + count - 1);
    };
    Phrases phrases;
    for (const auto& [source, target, count] : xors) {
        phrases.push_back(fmt::format("it is swizzled, with {} of the offset XORed with {}", bitsFrom(target, count),
                                      bitsFrom(source, count)));
        if (xors.size() == 1)
            phrases.back() +=
                fmt::format(" (CuTe's Swizzle<{},{},{}>)", count, std::min(source, target), source - target);
    }
    return phrases;
}

}  // namespace

std::string describeFoundLayout(const Layout& layout) {
    if (layout.elementCount() == 0) return describeLayout(layout);
    Phrases phrases = pictureWords(layout);
    if (phrases.empty()) phrases = pitchWords(layout);
    if (phrases.empty()) phrases = swizzleWords(layout);
    return phrases.empty() ? describeLayout(layout) : join(phrases, "; ");
}

std::string describeLayout(const Layout& layout) {
    Phrases phrases;
    std::vector<Phrases> merged;
    for (const Stage& stage : layout.stages()) {
        if (const auto* step = std::get_if<Rearrangement>(&stage.step)) {
            const StageWords words(stage, *step, merged);
            words.addTo(phrases);
            merged = words.mergedAxes();
        }
        if (const auto* step = std::get_if<Strides>(&stage.step)) {
            merged.clear();
            phrases.push_back(fmt::format("the strides of {} are {}{}", join(stage.input.names, " "),
                                          shapeText(step->strideElems),
                                          stage.sharesSlots() ? ", so that elements share slots" : ""));
        }
    }
    std::ranges::move(paddingNotes(layout), std::back_inserter(phrases));
    return join(phrases, "; ");
}

std::optional<std::int64_t> rotaryHeadsOf(const Layout& layout) {
    std::vector<int> order = factorOrderOf(layout);
    if (order.size() != layout.shape().size() + 2 || order.size() < 3) return std::nullopt;
    const auto& step = std::get<Rearrangement>(layout.stages()[0].step);
    std::swap(order[1], order[2]);
    if (step.inputs[0].size() != 3 || !std::ranges::is_sorted(order)) return std::nullopt;
    if (step.factors[1].extent == 2) return step.factors[0].extent;
    return step.factors[2].extent == 2 ? std::optional(-step.factors[0].extent) : std::nullopt;
}

std::string orderWords(const Layout& layout) {
    const std::string how = describeLayout(layout);
    if (how.empty()) return "unchanged";
    if (const std::optional<std::int64_t> heads = rotaryHeadsOf(layout))
        return fmt::format("permuted {}for {} head{}", *heads < 0 ? "back " : "", std::abs(*heads),
                           std::abs(*heads) == 1 ? "" : "s");
    if (how == join(paddingNotes(layout), "; ")) return "padded with zeros to " + shapeText(layout.deviceShape());
    const std::vector<int> order = factorOrderOf(layout);
    if (order.size() != layout.shape().size()) return fmt::format("rearranged ({})", how);
    if (order.size() == 2) return "transposed";
    if (order.size() != 4) return fmt::format("transposed to the axes [{}]", fmt::join(order, ", "));
    const std::string before = auditing::axisLetters(layout.shape()) == "hwio" ? "HWIO" : "OIHW";
    return fmt::format("reordered from {} to {}{}{}{}", before, before[order[0]], before[order[1]], before[order[2]],
                       before[order[3]]);
}

}  // namespace layoutscope
