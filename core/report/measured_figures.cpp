#include "core/report/measured_figures.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/report/explanation_words.h"

namespace layoutscope {

const char* nameOf(Tolerance::Kind kind) {
    return std::to_array({"exact", "cast", "computed", "quantised", "given"})[static_cast<std::size_t>(kind)];
}

std::vector<MeasuredFigure> figuresOf(const std::optional<Measurement>& measurement) {
    const Measurement found = measurement.value_or(Measurement{});
    const auto countOf = [](const SpecialCounts& counts) { return counts.nan + counts.infinite; };
    const std::int64_t specials[] = {countOf(found.referenceSpecials), countOf(found.otherSpecials)};
    const bool hasErrors = found.hasFigures && std::max(specials[0], specials[1]) < found.elements;
    const auto ifMeasured = [&](const std::string& text) { return hasErrors ? text : "–"; };
    const PaddingCheck& padding = found.padding;
    std::vector<MeasuredFigure> figures{
        {"Wrong", fmt::format("{} of {}", withThousands(found.mismatched), withThousands(found.elements)),
         found.mismatched > 0},
        {"Tolerance", nameOf(found.tolerance.kind)},
        {"Largest error", ifMeasured(fmt::format("{:.3g}", found.maxAbsError))},
        {"RMS error", ifMeasured(percentText(found.relativeError()))},
        {"Cosine", ifMeasured(fmt::format("{:.6f}", found.cosine))},
        {"Not finite",
         specials[0] + specials[1] == 0
             ? ""
             : fmt::format("{} and {}", withThousands(specials[0]), withThousands(specials[1])),
         found.notFinite > 0},
        {"Padding",
         padding.slotCount == 0 ? ""
         : padding.dirty == 0   ? "clean"
                                : withThousands(padding.dirty) + " dirty",
         padding.dirty > 0}};
    for (MeasuredFigure& figure : figures) figure.text = measurement ? figure.text : "";
    return figures;
}

}  // namespace layoutscope
