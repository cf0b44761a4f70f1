#include <fmt/core.h>

#include "core/analysis/audit/keras_layers.h"
#include "core/base/text.h"
#include "core/report/audit_words.h"
#include "core/report/reports.h"

namespace layoutscope {
namespace {

using namespace auditing;

/// So many findings of each kind, and so many pairs, fit a screen together.
constexpr int kMostFindingsShown = 6;
constexpr std::size_t kMostPairsShown = 8;

/// Exporters' names can fill many lines, and differ at their ends.
std::string endOf(const std::string& name) {
    constexpr std::size_t kLongest = 80;
    const std::size_t cut =
        name.size() > kLongest ? name.find_first_of("./", name.size() - kLongest) : std::string::npos;
    return cut == std::string::npos ? name : "…" + name.substr(cut);
}

Json jsonOf(const std::optional<Piece::Part>& part) {
    return part ? Json{{"axis", part->axis}, {"begin", part->begin}, {"end", part->begin + part->count}} : Json();
}

Json jsonOf(const Entries& entries) {
    Json names = Json::array();
    for (const TensorEntry* entry : entries) names.push_back(orNull(entry->name));
    return names;
}

Json jsonOf(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    const Measurement none;
    const Measurement& measured = result.reading ? *result.reading : none;
    const std::vector<Layout>& expected = pair.expectation.layouts;
    Json formulas = Json::array();
    if (pair.expectation.computation) {
        for (const Computation::Step& step : pair.expectation.computation->steps) formulas.push_back(step.formula);
    }
    return {{"reference", orNull(pair.reference.entry->name)},
            {"other", orNull(pair.other.entry->name)},
            {"verdict", result.unreadable ? "unreadable" : nameOf(result.verdict)},
            {"layout", result.layout() != nullptr ? Json(result.layout()->text()) : Json()},
            {"ok", result.ok},
            {"summary", summaryOf(pair)},
            {"faults", result.layout() != nullptr ? Json(faultNames(*result.reading)) : Json::array()},
            {"expected",
             expected.empty() ? Json() : Json((result.inExpectedOrder ? *result.layout() : expected[0]).text())},
            {"expected_from", expected.empty() ? Json() : Json(nameOf(pair.expectation.basis))},
            {"computed", formulas},
            {"oddity", orNull(oddityOf(pair))},
            {"paired_by", nameOf(pair.how)},
            {"reference_part", jsonOf(pair.reference.part)},
            {"other_part", jsonOf(pair.other.part)},
            {"checked", measured.elements},
            {"mismatched", measured.mismatched},
            {"dirty_padding", measured.padding.dirty},
            {"max_abs_error", numberJson(measured.maxAbsError)},
            {"relative_error", numberJson(measured.relativeError())}};
}

}  // namespace

Json jsonOf(const Audit& audit) {
    Json json{{"ok", audit.ok()}, {"summary", summaryOf(audit)}, {"findings", Json::array()}, {"pairs", Json::array()}};
    for (const Finding& finding : findingsOf(audit))
        json["findings"].push_back({{"kind", nameOf(finding.kind)}, {"text", finding.text}, {"pairs", finding.pairs}});
    for (const AuditedPair& pair : audit.pairs) json["pairs"].push_back(jsonOf(pair));
    for (const auto& [entry, index] : audit.inputsOfComputed) {
        Json pair = json["pairs"][index];
        pair.update({{"reference", orNull(entry->name)}, {"reference_part", nullptr}, {"paired_by", "computation"}});
        json["pairs"].push_back(std::move(pair));
    }
    json["expectations"] = expectationsOf(audit);
    json["settings"] = Json::array();
    for (const auto& [before, after, ok, layers, isNoted, isWithinOther] : audit.settings) {
        json["settings"].push_back({{"reference", before.key},
                                    {"other", after.key},
                                    {"reference_value", before.value},
                                    {"other_value", after.value},
                                    {"ok", ok},
                                    {"layers", layers}});
    }
    json["unpaired"] = {{"reference", jsonOf(audit.unpairedReferences)}, {"other", jsonOf(audit.unpairedOthers)}};
    json["ignored"] = jsonOf(audit.ignored);
    return json;
}

TextReport textOf(const Audit& audit, bool all) {
    TextReport text{fmt::format("{}: {}", audit.ok() ? "passed" : "failed", summaryOf(audit))};
    for (const std::string& line : expectationsOf(audit))
        text.emplace_back((text.size() == 1 ? "expected: " : "          ") + line);
    text.emplace_back("");
    std::map<Severity, int> seen;
    std::int64_t hidden = 0;
    bool hidesFailure = false;
    for (const Finding& finding : findingsOf(audit)) {
        if (all || ++seen[finding.kind] <= kMostFindingsShown) {
            text.emplace_back(fmt::format("{:4}  {}", nameOf(finding.kind), finding.text));
        } else {
            ++hidden;
            hidesFailure = hidesFailure || finding.kind == Severity::Failure;
        }
    }
    if (hidden > 0)
        text.emplace_back(fmt::format("      and {} more finding{}{}, which --all shows", withThousands(hidden),
                                      hidden == 1 ? "" : "s", hidesFailure ? "" : " with no failure"));

    // A .keras file numbers the layers that its user has named.
    const KerasLayers keras(*audit.reference);
    const auto titleOf = [&](const Piece& piece) {
        const std::string given = keras.setting(keras.holding(piece.entry->name), "name");
        return piece.title() +
               (!given.empty() && piece.title().find(given + "/") == std::string::npos ? " (" + given + ")" : "");
    };
    Table table{{"", "reference", "other", "error", "what happened"}};
    for (const AuditedPair& pair : audit.pairs) {
        if (all || !pair.result->ok) {
            table.rows.push_back({std::string(nameOf(severityOf(pair))), titleOf(pair.reference), pair.other.title(),
                                  errorText(*pair.result), summaryOf(pair)});
        }
    }
    for (const TensorEntry* entry : audit.unpairedReferences)
        table.rows.push_back({"fail", titleOf({entry}), "-", "", "unpaired"});
    for (const TensorEntry* entry : audit.unpairedOthers)
        if (all || audit.intruders.contains(entry))
            table.rows.push_back({audit.failsOn(*entry) ? "fail" : "note", "-", Piece{entry}.title(), "", "unpaired"});
    const std::size_t rows = table.rows.size();
    if (!all) table.rows.resize(std::min(rows, kMostPairsShown));
    for (std::size_t row = 0; !all && row < table.rows.size(); ++row) {
        for (const std::size_t column : {1, 2}) table.rows[row][column] = endOf(table.rows[row][column]);
    }
    if (rows > 0) text.insert(text.end(), {"", table});
    if (rows > table.rows.size())
        text.emplace_back(fmt::format("      and {} more, which --all shows",
                                      withThousands(static_cast<std::int64_t>(rows - kMostPairsShown))));
    return text;
}

}  // namespace layoutscope
