#include "core/analysis/trace/code_scales.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/measure/sampling.h"
#include "core/base/json.h"
#include "core/io/reader.h"

namespace layoutscope::tracing {
namespace {

constexpr std::int64_t kFitSample = 1024;
constexpr int kRefits = 3;
/// A point is left out of a refit if it is so many upper quartiles from the line.
constexpr double kFarthestFitted = 3;
constexpr double kLeastSureCorrelation = 0.98;
/// How far a sure fit may be from the truth: as a share of the scale, and in steps.
constexpr double kScaleSlack = 0.05;
constexpr double kZeroSlack = 1;
constexpr double kLeastAgreeingShare = 0.7;

struct Point {
    double value = 0;
    double code = 0;
};

/// Makes the spreads equal, which unlike least squares gives a sensible scale for unrelated values too.
std::optional<CodeFit> fitSpreads(const std::vector<Point>& points) {
    CodeFit fit;
    for (const Point& point : points) {
        fit.valueMean += point.value;
        fit.codeMean += point.code;
    }
    fit.valueMean /= static_cast<double>(points.size());
    fit.codeMean /= static_cast<double>(points.size());
    double values = 0;
    double codes = 0;
    double both = 0;
    for (const Point& point : points) {
        values += (point.value - fit.valueMean) * (point.value - fit.valueMean);
        codes += (point.code - fit.codeMean) * (point.code - fit.codeMean);
        both += (point.value - fit.valueMean) * (point.code - fit.codeMean);
    }
    if (values <= 0 || codes <= 0) return std::nullopt;
    const double scale = std::sqrt(codes / values);
    fit.rescale = {scale, fit.codeMean - scale * fit.valueMean};
    fit.isSure = both >= kLeastSureCorrelation * std::sqrt(values * codes);
    return fit;
}

using Records = std::map<std::string, Rescale>;

/// Any object with a "scale" counts for its key or its "name", however deep it lies. AIMET and QNN call the negated
/// zero point "offset".
void addRecords(const std::string& key, const nlohmann::json& json, Records& records) {
    const auto numberAt = [&](const char* field) {
        const auto found = json.find(field);
        return found != json.end() && found->is_number() ? std::optional(found->get<double>()) : std::nullopt;
    };
    const auto name = json.find("name");
    const std::string& owner = name != json.end() && name->is_string() ? name->get_ref<const std::string&>() : key;
    if (const std::optional<double> scale = numberAt("scale"); scale && std::isnormal(*scale) && *scale > 0)
        records[owner] = {1 / *scale, numberAt("zero_point").value_or(-numberAt("offset").value_or(0))};
    for (const auto& item : json.items()) {
        if (item.value().is_structured()) addRecords(json.is_object() ? item.key() : key, item.value(), records);
    }
}

Records recordsOf(const Listing& listing) {
    Records records;
    for (const std::filesystem::path& path : listing.files) {
        try {
            if (path.extension() == ".json") records.merge(scalesRecordedIn(SourceFile::open(path).bytes));
        } catch (const Error&) {
            continue;  // Any JSON may lie there.
        }
    }
    return records;
}

}  // namespace

Records scalesRecordedIn(std::string_view json) {
    Records records;
    addRecords("", parseJsonObject(json), records);
    return records;
}

std::optional<CodeFit> fitCodes(const Values& reference, const Values& other) {
    const bool codesAreReference = !isFloat(reference.dtype()) && bitsOf(reference.dtype()) <= 16;
    if (isFloat(other.dtype()) ? !codesAreReference : !isFloat(reference.dtype())) return std::nullopt;
    const Sample sample = sampleOf(reference, kFitSample);
    std::vector<Point> points;
    for (std::size_t i = 0; i < sample.values.size(); ++i) {
        const Point point{sample.values[i], other.at(flatten(other.shape(), sample.indices[i]))};
        if (std::isfinite(point.value) && std::isfinite(point.code)) points.push_back(point);
    }
    if (points.empty()) return std::nullopt;
    std::optional<CodeFit> fit = fitSpreads(points);
    // With no spread, only a constant reference can be matched. Constant codes for other values stay as wrong as they
    // are.
    if (!fit) return sample.spread > 0 ? CodeFit{} : CodeFit{{1, points[0].code - points[0].value}};
    for (int round = 0; round < kRefits; ++round) {
        const auto distanceOf = [line = fit->rescale](const Point& point) {
            return std::abs(point.code - (point.value * line.scale + line.bias));
        };
        std::ranges::sort(points, {}, distanceOf);
        const double step = codesAreReference ? fit->rescale.scale : 1;
        const double farthest = kFarthestFitted * distanceOf(points[points.size() * 3 / 4]) + step;
        const std::optional<CodeFit> closer =
            fitSpreads({points.begin(), std::ranges::upper_bound(points, farthest, {}, distanceOf)});
        if (closer) fit = closer;
    }
    return fit;
}

std::vector<Rescale> settleCodeScales(const Run& run, const std::vector<std::optional<CodeFit>>& fits) {
    std::vector<Rescale> settled(fits.size());
    if (std::ranges::none_of(fits, [](const auto& fit) { return fit.has_value(); })) return settled;
    const Records records = recordsOf(*run.listing);
    const auto recordOf = [&](std::size_t layer) -> std::optional<Rescale> {
        const Layer& named = run.layers[layer];
        for (const std::string& name : {named.entry->name, named.name.title, named.name.stem}) {
            if (const auto found = records.find(name); found != records.end()) return found->second;
        }
        return std::nullopt;
    };
    const auto holdsForSureFits = [&](const auto& holds) {
        double sure = 0;
        double agreeing = 0;
        for (std::size_t i = 0; i < fits.size(); ++i) {
            if (!fits[i] || !fits[i]->isSure) continue;
            ++sure;
            agreeing += holds(fits[i]->rescale, recordOf(i)) ? 1 : 0;
        }
        return sure > 0 && agreeing >= kLeastAgreeingShare * sure;
    };
    const bool scalesHold = holdsForSureFits([](const Rescale& fit, const std::optional<Rescale>& record) {
        return record && std::abs(fit.scale / record->scale - 1) <= kScaleSlack;
    });
    const bool zerosHold = holdsForSureFits([](const Rescale& fit, const std::optional<Rescale>& record) {
        return record && std::abs(fit.bias - record->bias) <= kZeroSlack;
    });
    const auto firstSure = std::ranges::find_if(fits, [](const auto& fit) { return fit && fit->isSure; });
    const double zero = firstSure == fits.end() ? 0 : std::round((*firstSure)->rescale.bias);
    const bool sharesZero = holdsForSureFits(
        [&](const Rescale& fit, const std::optional<Rescale>&) { return std::abs(fit.bias - zero) <= kZeroSlack; });

    for (std::size_t i = 0; i < fits.size(); ++i) {
        if (!fits[i]) continue;
        const CodeFit& fit = *fits[i];
        const std::optional<Rescale> record = recordOf(i);
        Rescale& rescale = settled[i] = fit.rescale;
        if (record && scalesHold) rescale = {record->scale, fit.codeMean - record->scale * fit.valueMean};
        if (sharesZero && (!fit.isSure || std::abs(rescale.bias - zero) <= kZeroSlack)) rescale.bias = zero;
        if (record && scalesHold && zerosHold) rescale.bias = record->bias;
    }
    return settled;
}

}  // namespace layoutscope::tracing
