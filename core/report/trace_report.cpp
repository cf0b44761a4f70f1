#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/report/reports.h"
#include "core/report/trace_words.h"

namespace layoutscope {
namespace {

using namespace tracing;

/// Of the rows that fit a screen, so many come before the bad layer.
constexpr std::size_t kScreenRows = 12;
constexpr std::size_t kRowsBefore = 7;

Json namesOf(const std::vector<const Layer*>& layers) {
    Json names = Json::array();
    for (const Layer* layer : layers) names.push_back(layer->entry->name);
    return names;
}

Json jsonOfPair(const Trace& trace, std::size_t index) {
    const TracedPair& pair = trace.pairs[index];
    const bool isCulprit = trace.culprit && trace.culprit->pair == index;
    std::vector<std::string> faults;
    if (isCulprit && trace.culprit->fault.cause) faults = faultNames(*trace.culprit->fault.cause);
    // What explain takes for noise or for a loss of precision came with the layer's input.
    std::erase_if(faults, [](const std::string& name) {
        return name == nameOf(Fault::Noise) || name == nameOf(Fault::Precision);
    });
    if (pair.dirtyPadding > 0) faults.emplace_back(nameOf(Fault::DirtyPadding));
    const auto ifRead = [&](const auto& value) { return pair.reading ? Json(value()) : Json(); };
    return {{"reference", pair.reference->entry->name},
            {"other", pair.other->entry->name},
            {"state", nameOf(pair.state)},
            {"ok", pair.state == LayerState::Sound},
            {"summary", summaryOf(trace, index)},
            {"relative_error", ifRead([&] { return numberJson(pair.errors.whole); })},
            {"cosine", ifRead([&] { return numberJson(pair.cosine); })},
            {"not_finite", pair.broken},
            {"faults", faults},
            {"paired_by", nameOf(pair.how)},
            {"fused", namesOf(pair.hidden)},
            {"dtype", ifRead([&] { return nameOf(pair.reading->dtype); })},
            {"layout", ifRead([&] { return pair.reading->layout.text(); })},
            {"scale", ifRead([&] { return pair.reading->rescale.scale; })},
            {"bias", ifRead([&] { return pair.reading->rescale.bias; })}};
}

/// Those around the bad layer, or else some from the first to the last.
std::vector<std::size_t> shownPairs(const Trace& trace, bool all) {
    const std::size_t count = trace.pairs.size();
    std::vector<std::size_t> shown(all ? count : std::min(count, kScreenRows));
    const std::size_t bad = trace.culprit ? trace.culprit->pair : 0;
    const std::size_t first = std::min(bad - std::min(bad, kRowsBefore), count - shown.size());
    for (std::size_t i = 0; i < shown.size(); ++i)
        shown[i] = trace.culprit || shown.size() == count ? first + i : i * (count - 1) / (shown.size() - 1);
    return shown;
}

}  // namespace

Json jsonOf(const Trace& trace) {
    std::vector<std::string> sentences = findingsOf(trace);
    sentences.insert(sentences.begin(), headlineOf(trace));
    Json json{{"ok", trace.ok()},
              {"first_bad", trace.culprit ? Json(trace.pairs[trace.culprit->pair].reference->entry->name) : Json()},
              {"summary", join(sentences, " ")},
              {"order",
               {{"reference", orNull(std::string(nameOf(trace.reference->order)))},
                {"other", orNull(std::string(nameOf(trace.other->order)))}}},
              {"unpaired", {{"reference", namesOf(trace.fusedAway)}, {"other", namesOf(trace.onlyInOther)}}},
              {"unchecked", namesOf(trace.unchecked)},
              {"unreadable", Json::array()},
              {"pairs", Json::array()}};
    for (const auto& [entry, reason] : trace.unreadable)
        json["unreadable"].push_back({{"name", entry->name}, {"reason", reason}});
    for (std::size_t i = 0; i < trace.pairs.size(); ++i) json["pairs"].push_back(jsonOfPair(trace, i));
    return json;
}

TextReport textOf(const Trace& trace, bool all) {
    TextReport text{headlineOf(trace)};
    for (const std::string& sentence : findingsOf(trace)) text.emplace_back(sentence);
    Table table{{"", "error", "cosine", "reference", "other", "read as"}};
    const std::vector<std::size_t> shown = shownPairs(trace, all);
    for (const std::size_t index : shown) {
        const TracedPair& pair = trace.pairs[index];
        const std::string& other = pair.other->name.title;
        table.rows.push_back({pair.state == LayerState::Bad ? "BAD" : std::string(nameOf(pair.state)), errorText(pair),
                              pair.reading ? fmt::format("{:.5f}", pair.cosine) : "", pair.reference->name.title,
                              other == pair.reference->name.title ? "" : other, all ? readingText(pair) : ""});
    }
    text.insert(text.end(), {"", table});
    if (shown.size() < trace.pairs.size())
        text.emplace_back(
            fmt::format("{} of {} pairs; --all lists them all.", shown.size(), withThousands(std::ssize(trace.pairs))));
    text.emplace_back("");
    for (const std::string& sentence : methodsOf(trace)) text.emplace_back(sentence);
    return text;
}

}  // namespace layoutscope
