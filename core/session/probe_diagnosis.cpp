#include "core/session/probe_diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/probe/shape_advice.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/io/shape_fit.h"
#include "core/report/probe_words.h"
#include "core/session/measured_reading.h"
#include "core/session/problem.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

std::optional<Layout> layoutOfProbe(const std::string& text, const ProbeCode& code) {
    if (trim(text).empty()) return std::nullopt;
    return blaming(Field::From, [&] { return Layout::make(text, code.shape(), code.dtype()); });
}

Outcome outcomeOfCheck(const PackerCheck& check) {
    if (check.passes()) return {Severity::Fine, check.intended ? "As intended" : "Mapped", summaryOf(check)};
    if (!check.firstDeparture)
        return {Severity::Failure, "Departs", "The packer does not place every element by one pattern.",
                summaryOf(check)};
    return {Severity::Failure, "Departs", sentenceOf(*check.firstDeparture),
            fmt::format("{} Slots that depart from the intended layout: {}.", summaryOf(check),
                        withThousands(check.departingSlots))};
}

Diagnosis checkOutputs(const Settings& settings, const Sources& sources, const ProbeCode& code,
                       const std::optional<Layout>& intended, const PassControl& control) {
    std::vector<StoredArray> outputs{readPackerOutput(*sources.listing, settings.input, code.dtype())};
    for (const auto& later : sources.laterOutputs)
        outputs.push_back(readPackerOutput(*later, settings.input, code.dtype()));
    const PackerCheck check = checkPacker(code, outputs, intended, control);

    // Several probes hold a digit each, so what is drawn is the number that they spell.
    const bool isWhole = code.probeCount() == 1;
    const Values reference((isWhole ? code : ProbeCode(code.shape(), DType::Int32)).probe(0));
    const Values other(isWhole ? Tensor(outputs[0]) : check.found);
    const auto describedAs = [&](const Layout& layout) {
        InputDescription description = settings.input;
        description.from = layout.text();
        return description;
    };
    // How the output is read changes the picture, and never the verdict.
    const std::optional<Layout> typed = layoutOfProbe(settings.input.from, code);
    const Layout shown = typed.value_or(intended.value_or(check.performed.value_or(Layout::plain(code.shape()))));
    Diagnosis diagnosis{.tensors = measuredUnder(reference, {shown, other.dtype()}, other, {}, {control.stop}),
                        .outcome = outcomeOfCheck(check),
                        .shownAs = settings.input};
    for (const Side side : kSides) diagnosis.tensors.sides[side].decodedFrom = isWhole ? "" : "element number";
    if (check.firstDeparture && check.firstDeparture->slot < shown.slotCount())
        diagnosis.firstSlot = check.firstDeparture->slot;

    const auto list = [&](const char* title, const Layout& layout, const InputDescription& description) {
        diagnosis.readings.push_back(readingOf(title, {layout, other.dtype()}, other, description));
        diagnosis.readings.back().facts = nameOf(outputs[0].dtype);
    };
    if (intended) list("As intended", *intended, describedAs(*intended));
    if (check.performed && (!intended || !sameBytes(*intended, *check.performed)))
        list("As performed", *check.performed, describedAs(*check.performed));
    if (typed && std::ranges::count(diagnosis.readings, settings.input, &Reading::description) == 0) {
        list(kTypedTitle, *typed, settings.input);
        diagnosis.readings.back().origin = Reading::Origin::Typed;
    }
    if (check.reading && isWhole) {
        diagnosis.undoing = {{Tensor(outputs[0])}, *check.reading};
        Candidate& reading = diagnosis.undoing->reading;
        reading.byteOffset = bytesFor(other.dtype(), reading.byteOffset / bytesFor(reading.dtype, 1));
        reading.dtype = other.dtype();
    } else if (check.performed && isWhole) {
        diagnosis.undoing = {{Tensor(outputs[0])}, {{*check.performed, other.dtype()}}};
    }
    return diagnosis;
}

}  // namespace

ProbeCode probeCodeOf(const Settings& settings) {
    const InputDescription& probe = settings.comparison->reference;
    return blamingReference([&] {
        return ProbeCode(blaming(Field::Shape, [&] { return parseShape(probe.shape); }),
                         blaming(Field::DType, [&] { return parseDType(trim(probe.dtype)); }));
    });
}

std::optional<Layout> intendedLayoutOf(const Settings& settings, const ProbeCode& code) {
    return blamingReference([&] { return layoutOfProbe(settings.comparison->reference.from, code); });
}

Diagnosis diagnoseProbe(const Settings& settings, const Sources& sources, const PassControl& control) {
    const ProbeCode code = probeCodeOf(settings);
    const std::optional<Layout> intended = intendedLayoutOf(settings, code);
    const bool hasOutputs = !settings.path.empty();
    Diagnosis diagnosis =
        hasOutputs ? checkOutputs(settings, sources, code, intended, control) : withoutVerdict(settings, sources);
    if (!hasOutputs) {
        const bool isOne = code.probeCount() == 1;
        diagnosis.outcome = {
            std::nullopt, "Probe",
            fmt::format("Save the {}, run {} through your packer, and drop what it writes here.",
                        isOne ? "probe" : fmt::format("{} probes", code.probeCount()), isOne ? "it" : "each"),
            "A probe's values say which element they are, counting from 1."};
    }
    const ShapeAdvice advice = adviseOnShape(code.shape(), code.dtype(), intended ? intended->text() : "");
    if (!advice.warnings.empty()) diagnosis.notes.push_back(join(advice.warnings, "; ") + ".");
    if (advice.better) diagnosis.betterShape = shapeArgument(*advice.better);
    return diagnosis;
}

}  // namespace layoutscope
