#include "core/analysis/compare/compare.h"

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/layout/description.h"

namespace layoutscope::cli {
namespace {

std::optional<double> parseTolerance(std::string_view flag, const std::string& text) {
    if (text.empty()) return std::nullopt;
    const std::optional<double> value = parseReal(trim(text));
    if (!value || !std::isfinite(*value) || *value < 0) fail("{}: '{}' is not a number from 0 up", flag, text);
    return value;
}

/// JSON has no NaN or infinity, so those become "nan", "inf" and "-inf".
Json numberJson(double value) {
    return std::isfinite(value) ? Json(value) : Json(std::isnan(value) ? "nan" : fmt::format("{}", value));
}

Json jsonOf(const Comparison& result) {
    Json json;
    json["equal"] = result.equal();
    json["elements"] = result.elements;
    json["mismatched"] = result.mismatched;
    json["rtol"] = result.tolerance.relative;
    json["atol"] = result.tolerance.absolute;
    json["max_abs_error"] = numberJson(result.maxAbsError);
    json["max_rel_error"] = numberJson(result.maxRelError);
    json["max_ulp_error"] = numberJson(result.maxUlpError);
    json["rmse"] = numberJson(result.rmse);
    json["cosine"] = numberJson(result.cosine);
    json["nan"] = {{"reference", result.referenceSpecials.nan}, {"other", result.otherSpecials.nan}};
    json["infinite"] = {{"reference", result.referenceSpecials.infinite}, {"other", result.otherSpecials.infinite}};
    json["where"] = result.where;
    json["worst"] = Json::array();
    for (const Difference& each : result.worst) {
        json["worst"].push_back(
            {{"index", each.index}, {"reference", numberJson(each.reference)}, {"other", numberJson(each.other)}});
    }
    json["padding_slots"] = result.padding.slotCount;
    json["dirty_padding"] = result.padding.dirty;
    return json;
}

void printPadding(const PaddingCheck& padding, const Tensor& other) {
    if (padding.slotCount == 0) return;
    if (padding.dirty == 0)
        return printLine(fmt::format("padding: all {} slots clean", withThousands(padding.slotCount)));
    printLine(fmt::format("padding: {} of {} slots dirty; the first is slot {} ({}), which holds {}",
                          withThousands(padding.dirty), withThousands(padding.slotCount), padding.firstDirtySlot,
                          slotNote(other.layout(), padding.firstDirtySlot),
                          valueText(other.stored().bitsAt(padding.firstDirtySlot), other.dtype())));
}

void print(const Comparison& result, const Tensor& other) {
    if (result.mismatched > 0) {
        printLine(fmt::format("different: {} of {} elements, {}", withThousands(result.mismatched),
                              withThousands(result.elements), result.where));
    } else {
        const std::string all = result.elements == 1
                                    ? "the one element agrees"
                                    : fmt::format("all {} elements agree", withThousands(result.elements));
        printLine(fmt::format("{}: {}{}", result.equal() ? "equal" : "different", all,
                              result.equal() ? "" : ", but the padding is dirty"));
    }
    printLine(fmt::format("tolerance: rtol {:g}, atol {:g}", result.tolerance.relative, result.tolerance.absolute));
    printLine(fmt::format("largest error: {:.4g} absolute, {:.4g} relative, {:.4g} ULP of {}", result.maxAbsError,
                          result.maxRelError, result.maxUlpError, nameOf(result.narrower)));
    printLine(fmt::format("RMSE {:.4g}, cosine {:.6f}", result.rmse, result.cosine));
    for (const auto& [side, counts] :
         {std::pair("reference", result.referenceSpecials), {"other", result.otherSpecials}}) {
        if (counts.nan + counts.infinite == 0) continue;
        printLine(
            fmt::format("{}: {} NaN, {} infinite", side, withThousands(counts.nan), withThousands(counts.infinite)));
    }
    printPadding(result.padding, other);
    if (result.mismatched == 0) return;
    const auto figure = [&](double value) {
        return fitsFloat32(result.narrower) ? fmt::format("{:.8g}", value) : fmt::format("{}", value);
    };
    std::vector<Row> rows;
    rows.reserve(result.worst.size());
    for (const Difference& each : result.worst) {
        rows.push_back(
            {shapeText(each.index), figure(each.reference), figure(each.other), fmt::format("{:.4g}", each.error)});
    }
    printLine("");
    printTable({"worst", "reference", "other", "error"}, rows);
}

class CompareCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "compare",
                .summary = "Compares two tensors in logical order, and checks padding",
                .examples = {"ref.npy out.bin --dtype float16 --from NC1HWC0"},
                .flags = {{"REF", "", "The reference", &shared.referenceFile, Need::Required},
                          {"OTHER", "", "The tensor to check; its shape defaults to the reference's", &shared.file,
                           Need::Required},
                          {"--rtol", "R", "Relative tolerance; by default that of the narrower dtype", &m_relative},
                          {"--atol", "A", "Absolute tolerance, likewise", &m_absolute},
                          {"--fill", "V", "What OTHER's padding must hold: a number, nan or lowest", &m_fill}},
                .describesInput = true,
                .describesReference = true};
    }

    ExitCode run() override {
        CompareOptions options{.relative = parseTolerance("--rtol", m_relative),
                               .absolute = parseTolerance("--atol", m_absolute)};
        const Tensor reference = openReference().tensor;
        const Tensor other = openOther(reference.shape());
        if (!m_fill.empty()) options.fillBits = blaming(Field::Fill, [&] { return parseFill(m_fill, other.dtype()); });
        const Comparison result = namingFile(shared.file, [&] {
            return compareTensors(reference, other, options, {.progress = progressLine("comparing")});
        });
        shared.json ? printJson(jsonOf(result)) : print(result, other);
        return result.equal() ? ExitCode::Success : ExitCode::Different;
    }

private:
    /// Bare bytes and device layouts take their logical shape from the reference.
    [[nodiscard]] Tensor openOther(const Shape& shape) const {
        Listing listing = openListing(shared.file, shared.input);
        const InputDescription description = namingFile(shared.file, [&] {
            return withShapeIfNeeded(shared.input, findTensor(listing, shared.input.tensor), shape);
        });
        return open(std::move(listing), description).tensor;
    }

    std::string m_relative;
    std::string m_absolute;
    std::string m_fill;
};

}  // namespace

std::unique_ptr<Command> makeCompareCommand() {
    return std::make_unique<CompareCommand>();
}

}  // namespace layoutscope::cli
