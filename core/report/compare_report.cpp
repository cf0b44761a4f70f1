#include <fmt/core.h>

#include "core/base/text.h"
#include "core/layout/description.h"
#include "core/report/measured_figures.h"
#include "core/report/reports.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

/// A listed value, which may be an integer that no double holds.
Json exactJson(double value, double rest) {
    if (rest == 0) return numberJson(value);
    const long double exact = static_cast<long double>(value) + rest;
    return exact < 0 ? Json(static_cast<std::int64_t>(exact)) : Json(static_cast<std::uint64_t>(exact));
}

std::string toleranceRemark(const Comparison& comparison, const Values& reference, const Values& other) {
    const Tolerance::Kind kind = comparison.tolerance.kind;
    if (kind == Tolerance::Kind::Quantised)
        return ", beyond the steps of " + quantisedSide(reference, other)->scheme()->name;
    if (kind == Tolerance::Kind::Exact && isFloat(reference.dtype()) && bitsOf(comparison.narrower) > 8)
        return ", as the reference holds only whole numbers";
    return "";
}

std::string verdictLine(const Comparison& comparison) {
    const std::string count = withThousands(comparison.elements);
    if (comparison.mismatched > 0)
        return fmt::format("different: {} of {} elements, {}", withThousands(comparison.mismatched), count,
                           comparison.where);
    const std::string all =
        comparison.elements == 1 ? "the one element agrees" : fmt::format("all {} elements agree", count);
    return comparison.equal() ? "equal: " + all : fmt::format("different: {}, but the padding is dirty", all);
}

std::string paddingLine(const PaddingCheck& padding, const Tensor& other) {
    if (padding.dirty == 0) return fmt::format("padding: all {} slots clean", withThousands(padding.slotCount));
    return fmt::format("padding: {} of {} slots dirty; the first is slot {} ({}), which holds {}",
                       withThousands(padding.dirty), withThousands(padding.slotCount), padding.firstDirtySlot,
                       slotNote(other.layout(), padding.firstDirtySlot),
                       valueText(other.stored().bitsAt(padding.firstDirtySlot), other.dtype()));
}

}  // namespace

Json jsonOf(const Comparison& comparison) {
    Json json;
    json["equal"] = comparison.equal();
    json["elements"] = comparison.elements;
    json["mismatched"] = comparison.mismatched;
    json["rtol"] = comparison.tolerance.relative;
    json["atol"] = comparison.tolerance.absolute;
    json["tolerance"] = nameOf(comparison.tolerance.kind);
    const auto error = [&](double value) { return numberJson(comparison.hasFigures ? value : HUGE_VAL); };
    json["max_abs_error"] = error(comparison.maxAbsError);
    json["max_rel_error"] = error(comparison.maxRelError);
    json["max_ulp_error"] = error(comparison.maxUlpError);
    json["rmse"] = error(comparison.rmse);
    json["cosine"] = numberJson(comparison.cosine);
    json["gain"] = numberJson(comparison.gain);
    json["nan"] = {{"reference", comparison.referenceSpecials.nan}, {"other", comparison.otherSpecials.nan}};
    json["infinite"] = {{"reference", comparison.referenceSpecials.infinite},
                        {"other", comparison.otherSpecials.infinite}};
    json["where"] = comparison.where;
    json["worst"] = Json::array();
    for (const Difference& each : comparison.worst) {
        json["worst"].push_back({{"index", each.index},
                                 {"reference", exactJson(each.reference, each.referenceRest)},
                                 {"other", exactJson(each.other, each.otherRest)}});
    }
    json["padding_slots"] = comparison.padding.slotCount;
    json["dirty_padding"] = comparison.padding.dirty;
    return json;
}

TextReport textOf(const Comparison& comparison, const Values& reference, const Values& other) {
    const Tolerance& tolerance = comparison.tolerance;
    const std::string beyond = toleranceRemark(comparison, reference, other);
    TextReport text{
        verdictLine(comparison),
        fmt::format("tolerance ({}): rtol {:.3g}, atol {:.3g}{}", nameOf(tolerance.kind), tolerance.relative,
                    tolerance.absolute, beyond),
        fmt::format("largest error: {:.4g} absolute, {:.4g} relative, {:.4g} ULP of {}", comparison.maxAbsError,
                    comparison.maxRelError, comparison.maxUlpError, nameOf(comparison.narrower)),
        fmt::format("RMSE {:.4g}, cosine {:.6f}, gain {:.6g}", comparison.rmse, comparison.cosine, comparison.gain)};
    if (!comparison.hasFigures)
        text = {text[0], text[1], "no error can be measured: no element is finite on both sides"};
    for (const auto& [side, counts] :
         {std::pair("reference", comparison.referenceSpecials), {"other", comparison.otherSpecials}}) {
        if (counts.nan + counts.infinite > 0)
            text.emplace_back(fmt::format("{}: {} NaN, {} infinite", side, withThousands(counts.nan),
                                          withThousands(counts.infinite)));
    }
    if (comparison.padding.slotCount > 0) text.emplace_back(paddingLine(comparison.padding, *other.tensor()));
    if (comparison.mismatched == 0) return text;

    const auto figure = [&](double value, double rest, DType dtype) {
        if (!isFloat(dtype) && value == std::trunc(value))
            return fmt::format("{:.0f}", static_cast<long double>(value) + rest);
        return fitsFloat32(comparison.narrower) ? fmt::format("{:.8g}", value) : fmt::format("{}", value);
    };
    Table worst{{"worst", "reference", "other", "error"}};
    for (const Difference& each : comparison.worst)
        worst.rows.push_back({shapeText(each.index), figure(each.reference, each.referenceRest, reference.dtype()),
                              figure(each.other, each.otherRest, other.dtype()), fmt::format("{:.4g}", each.error)});
    text.insert(text.end(), {"", worst});
    return text;
}

}  // namespace layoutscope
