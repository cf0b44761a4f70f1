#include "core/analysis/explain/wording.h"

#include <fmt/format.h>

#include "core/analysis/search/search_input.h"
#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/layout/catalog.h"
#include "core/layout/description.h"
#include "core/layout/pattern_parser.h"

namespace layoutscope {
namespace {

using search::SearchInput;
using Phrases = std::vector<std::string>;

class StageWords {
public:
    StageWords(const Stage& stage, const Rearrangement& step) : m_stage(stage), m_step(step) {
        m_axisOf.resize(step.factors.size());
        for (std::size_t axis = 0; axis < step.inputs.size(); ++axis) {
            for (const int factor : step.inputs[axis]) m_axisOf[factor] = axis;
        }
        for (const Placement& placement : step.placements) {
            if (extentOf(placement.factor) > 1) m_order.push_back(placement.factor);
        }
    }

    void addTo(Phrases& phrases) const {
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

    [[nodiscard]] std::string axisName(std::size_t axis) const {
        if (m_step.inputs.size() == 2) return axis == 0 ? "the row axis" : "the column axis";
        if (m_step.inputs.size() == 1) return "the axis";
        const std::string& first = m_step.factors[m_step.inputs[axis].front()].name;
        return m_step.inputs[axis].size() == 1 ? first : first.substr(0, first.find_first_of("0123456789"));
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
        if (placement.order == Placement::Order::Listed) {
            phrases.push_back(fmt::format("{} in the order {}", subject, fmt::join(placement.elementAt, ", ")));
        } else {
            phrases.push_back(subject + (placement.order == Placement::Order::Flipped ? " reversed" : " swizzled"));
        }
    }

    const Stage& m_stage;
    const Rearrangement& m_step;
    std::vector<std::size_t> m_axisOf;  ///< For each factor.
    std::vector<int> m_order;           ///< The factors larger than 1, in memory order.
};

std::string mappingSentence(const Candidate& candidate) {
    const std::string& text = candidate.layout.text();
    const std::string how = describeLayout(candidate.layout);
    if (how.empty()) return fmt::format("The values are in the same order, as {}.", nameOf(candidate.dtype));
    if (hasArrow(text)) return fmt::format("The values are rearranged, as {}: {}.", nameOf(candidate.dtype), how);
    return fmt::format("The values are in the layout {}, as {}: {}.", text, nameOf(candidate.dtype), how);
}

std::string rescaleSentence(const Rescale& rescale) {
    const auto [scale, bias] = rescale;
    Phrases steps;
    if (scale != 1) {
        const std::string direct = fmt::format("{:.6g}", scale);
        const std::string inverse = fmt::format("{:.6g}", 1 / scale);
        steps.push_back(inverse.size() < direct.size() && std::abs(scale) < 1 ? "divided by " + inverse
                                                                              : "multiplied by " + direct);
    }
    if (bias != 0) steps.push_back(fmt::format("shifted by {:.6g}", bias));
    return fmt::format("They are {}.", join(steps, " and then "));
}

std::string counted(std::int64_t count, std::string_view one, std::string_view several) {
    return fmt::format("{} {}", withThousands(count), count == 1 ? one : several);
}

bool hasCopies(const Layout& layout) {
    return layout.slotCount() > layout.elementCount() + layout.paddingCount();
}

std::string faultSentence(Fault fault, const Candidate& candidate, const SearchInput& input) {
    switch (fault) {
        case Fault::WrongDType:
            return fmt::format("They are labelled {}.", nameOf(input.bytes.dtype));
        case Fault::ByteOrder:
            return "Their byte order is swapped.";
        case Fault::Header:
            return fmt::format("They start after a header of {}.", counted(candidate.byteOffset, "byte", "bytes"));
        case Fault::Scale:
            return rescaleSentence(candidate.rescale);
        case Fault::Rounding:
            return "They were cut toward zero instead of rounded.";
        case Fault::Overflow:
            return fmt::format("{} out of range for {}.", counted(candidate.overflowed, "value was", "values were"),
                               nameOf(candidate.dtype));
        case Fault::DirtyPadding:
            return fmt::format("{} not {}.", counted(candidate.dirtyPadding, "padding slot is", "padding slots are"),
                               hasCopies(candidate.layout) ? "what the layout puts there" : "zero");
        case Fault::MissingValues:
            break;
    }
    const std::string held = candidate.spareBytes < 0 ? "" : fmt::format(" ({:g} instead)", candidate.blank + 0.0);
    const std::int64_t wrong = candidate.mismatched - candidate.missing;
    return fmt::format("{} missing{}{}, {}.", counted(candidate.missing, "value is", "values are"), held,
                       wrong > 0 ? fmt::format(" and {} wrong", withThousands(wrong)) : "", candidate.where);
}

}  // namespace

std::string matchedText(const Candidate& candidate) {
    return candidate.isComplete() ? "100%" : fmt::format("{:.1f}%", std::min(candidate.matched * 100, 99.9));
}

std::string describeLayout(const Layout& layout) {
    Phrases phrases;
    for (const Stage& stage : layout.stages()) {
        if (const auto* step = std::get_if<Rearrangement>(&stage.step)) StageWords(stage, *step).addTo(phrases);
    }
    std::ranges::move(paddingNotes(layout), std::back_inserter(phrases));
    return join(phrases, "; ");
}

std::string search::summaryOf(const Candidate& candidate, const SearchInput& input) {
    Phrases sentences{mappingSentence(candidate)};
    for (const Fault fault : candidate.faults) sentences.push_back(faultSentence(fault, candidate, input));
    if (!candidate.isComplete() && candidate.missing == 0) {
        sentences.push_back(
            fmt::format("{} wrong, {}.", counted(candidate.mismatched, "value is", "values are"), candidate.where));
    }
    if (candidate.spareBytes > 0)
        sentences.push_back(counted(candidate.spareBytes, "byte is", "bytes are") + " left over at the end.");
    if (candidate.spareBytes < 0)
        sentences.push_back(fmt::format("The data ends {} early.", counted(-candidate.spareBytes, "byte", "bytes")));
    return join(sentences, " ");
}

std::string search::summaryOf(const Explanation& explanation, std::size_t tied, const SearchInput& input) {
    if (explanation.candidates.empty()) {
        return input.options.onlyTheseLayouts ? "The values are not where the layout puts them."
                                              : "No layout, dtype or scale that was tried links the two tensors.";
    }
    const Candidate& best = explanation.candidates.front();
    if (explanation.verdict != Verdict::Ambiguous) return best.summary;
    const std::string cause = tied > 1
                                  ? "Different mappings fit these values equally well."
                                  : "A mapping fits, but these values are too few or too alike to rule out chance.";
    return fmt::format(
        "{} To settle it, run a probe through the same code: layoutscope-cli probe --shape '{}' --dtype {} -o "
        "probe.npy",
        cause, shapeArgument(input.shape()), nameOf(best.dtype));
}

}  // namespace layoutscope
