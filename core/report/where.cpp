#include "core/report/where.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/layout/axis_names.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMostRunsListed = 4;
constexpr double kMostChanceOfCluster = 0.05;

struct Run {
    std::int64_t first = 0;
    std::int64_t last = 0;
};

/// The runs of indices that are hit along one axis. A flat dump can have billions, so only the first few are kept.
struct Runs {
    explicit Runs(const SpillVector<bool>& hit) {
        const std::int64_t extent = std::ssize(hit);
        for (std::int64_t i = 0; i < extent; ++i) {
            if (!hit[i]) continue;
            Run run{i, i};
            while (i + 1 < extent && hit[i + 1]) run.last = ++i;
            if (count == 1) period = run.first - last.first;
            if (run.first != last.first + period || run.last != std::min(last.last + period, extent - 1)) period = 0;
            if (count++ < kMostRunsListed) listed.push_back(run);
            indices += run.last - run.first + 1;
            last = run;
        }
        if (count < 3 || listed[0].first >= period || last.first + period < extent) period = 0;
    }

    std::vector<Run> listed;
    Run last;
    std::int64_t count = 0;
    std::int64_t indices = 0;
    std::int64_t period = 0;  ///< The distance at which equal runs repeat over the whole axis; 0 if they do not.
};

std::string runText(const Run& run) {
    return run.first == run.last ? std::to_string(run.first) : fmt::format("{} to {}", run.first, run.last);
}

std::string lastBlockNote(const Run& run, std::int64_t extent) {
    if (run.last != extent - 1) return "";
    for (const std::int64_t block : {16, 32, 8, 4, 64, 128}) {
        if (run.first == extent / block * block) return fmt::format(" (the last partial block of {})", block);
    }
    return "";
}

std::string nounFor(const std::string& axisName, bool several) {
    const std::string_view plural = several ? "s" : "";
    if (axisName == "c") return fmt::format("channel{}", plural);
    if (axisName == "h") return fmt::format("row{}", plural);
    if (axisName == "w") return fmt::format("column{}", plural);
    return axisName + " =";
}

std::string axisText(const Locations& locations, std::size_t axis, const std::string& name) {
    const std::int64_t extent = locations.shape[axis];
    const Runs runs(locations.indices[axis]);
    const std::int64_t indices = runs.indices;
    const bool isVector = locations.shape.size() == 1;
    // A few scattered elements leave indices out by chance, which is no cluster.
    const double chance =
        std::pow(static_cast<double>(indices) / static_cast<double>(extent), locations.count - indices);
    if (indices == extent || (chance > kMostChanceOfCluster && !isVector && runs.count > 1)) return "";

    const std::string noun = isVector ? "elements" : nounFor(name, indices > 1);
    const Run& first = runs.listed[0];
    if (runs.count == 1) return fmt::format("{} {}{}", noun, runText(first), lastBlockNote(first, extent));
    if (runs.period > 0) return fmt::format("{} {} of every {}", noun, runText(first), runs.period);
    if (runs.count > kMostRunsListed) {
        const Run span{first.first, runs.last.last};
        return 2 * (span.last - span.first) < extent ? fmt::format("{} {}", noun, runText(span)) : "";
    }
    std::vector<std::string> listed;
    listed.reserve(runs.listed.size());
    for (const Run& run : runs.listed) listed.push_back(runText(run));
    return fmt::format("{} {}", noun, join(listed, ", "));
}

}  // namespace

std::string whereText(const Locations& locations, bool ofWeights) {
    const Shape& shape = locations.shape;
    if (locations.count == 0) return "";
    const std::string first = shapeText(unflatten(shape, locations.first));
    if (locations.count == 1) return "only at " + first;
    const std::vector<std::string> names = axisNamesOf(shape);
    std::vector<std::string> parts;
    parts.reserve(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        parts.push_back(
            axisText(locations, axis, ofWeights && shape.size() != 2 ? fmt::format("axis {}", axis) : names[axis]));
    std::erase(parts, "");
    if (!parts.empty()) return "all in " + join(parts, " and ");
    if (2 * (locations.last - locations.first) < elementCount(shape))
        return fmt::format("all between {} and {}", first, shapeText(unflatten(shape, locations.last)));
    return "spread over the whole tensor";
}

}  // namespace layoutscope
