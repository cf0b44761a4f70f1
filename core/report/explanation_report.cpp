#include <fmt/core.h>

#include <sstream>

#include "core/base/text.h"
#include "core/report/code/code.h"
#include "core/report/explanation_words.h"
#include "core/report/reports.h"

namespace layoutscope {
namespace {

Json jsonOf(const Candidate& candidate, const Suspect& suspect) {
    return {{"summary", candidate.summary},
            {"layout", candidate.layout.text()},
            {"pattern", candidate.layout.pattern()},
            {"dtype", nameOf(candidate.dtype)},
            {"byte_offset", candidate.byteOffset},
            {"scale", candidate.rescale.scale},
            {"bias", candidate.rescale.bias},
            {"matched", candidate.matched},
            {"faults", faultNames(candidate)},
            {"mismatched", candidate.mismatched},
            {"where", candidate.where},
            {"spare_bytes", candidate.spareBytes},
            {"max_abs_error", numberJson(candidate.hasFigures ? candidate.maxAbsError : HUGE_VAL)},
            {"rmse", numberJson(candidate.hasFigures ? candidate.rmse : HUGE_VAL)},
            {"cosine", numberJson(candidate.cosine)},
            {"code", undoCode(candidate, suspect.tensor.stored(), schemeNameOf(suspect))}};
}

}  // namespace

std::vector<std::string> faultNames(const Candidate& candidate) {
    std::vector<std::string> names;
    names.reserve(candidate.faults.size());
    for (const Fault fault : candidate.faults) names.emplace_back(nameOf(fault));
    return names;
}

Json jsonOf(const Explanation& explanation, const Suspect& suspect) {
    Json json{
        {"verdict", nameOf(explanation.verdict)}, {"summary", explanation.summary}, {"candidates", Json::array()}};
    for (const Candidate& candidate : explanation.candidates) json["candidates"].push_back(jsonOf(candidate, suspect));
    json["nearest"] = explanation.nearest ? jsonOf(*explanation.nearest, suspect) : Json();
    return json;
}

TextReport textOf(const Explanation& explanation, const Suspect& suspect) {
    TextReport text{fmt::format("{}: {}", nameOf(explanation.verdict), explanation.summary)};
    if (explanation.candidates.empty()) return text;
    Table table{{"matched", "largest error", "dtype", "faults", "layout"}};
    for (const Candidate& candidate : explanation.candidates) {
        table.rows.push_back({matchedText(candidate), fmt::format("{:.3g}", candidate.maxAbsError),
                              std::string(nameOf(candidate.dtype)), join(faultNames(candidate), ", "),
                              candidate.layout.text()});
    }
    text.insert(text.end(), {"", table});
    if (explanation.verdict != Verdict::Explained && explanation.verdict != Verdict::Partial) return text;
    if (explanation.candidates.front().mending) return text;
    std::istringstream code(undoCode(explanation.candidates.front(), suspect.tensor.stored(), schemeNameOf(suspect)));
    text.emplace_back("");
    if (code.peek() != '#') text.emplace_back("# To undo it, from the tensor's bytes:");
    for (std::string line; std::getline(code, line);) text.emplace_back(line);
    return text;
}

Json jsonOf(const std::vector<Guess>& guesses) {
    Json json{{"candidates", Json::array()}};
    for (const Guess& guess : guesses) {
        Json& each = json["candidates"].emplace_back();
        each["dtype"] = nameOf(guess.tensor.dtype());
        each["shape"] = guess.tensor.shape();
        each["layout"] = guess.tensor.layout().text();
        each["score"] = guess.score;
        each["byte_offset"] = guess.byteOffset;
        each["byte_order"] = guess.tensor.stored().bigEndian ? "big" : "little";
        each["reason"] = guess.reason;
    }
    return json;
}

TextReport textOf(const std::vector<Guess>& guesses) {
    Table table{{"score", "dtype", "byte order", "offset", "shape", "layout", "why"}};
    for (const Guess& guess : guesses) {
        table.rows.push_back({fmt::format("{:.3f}", guess.score), std::string(nameOf(guess.tensor.dtype())),
                              guess.tensor.stored().bigEndian ? "big" : "",
                              guess.byteOffset > 0 ? std::to_string(guess.byteOffset) : "",
                              shapeText(guess.tensor.shape()), guess.tensor.layout().text(), guess.reason});
    }
    return {"These are guesses. With a reference, explain can check them.", "", table};
}

}  // namespace layoutscope
