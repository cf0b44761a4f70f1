#include "core/analysis/compare/clusters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMostRunsListed = 4;

struct Run {
    std::int64_t first = 0;
    std::int64_t last = 0;
};

std::vector<Run> runsOf(const std::vector<bool>& hit) {
    std::vector<Run> runs;
    for (std::int64_t i = 0; i < std::ssize(hit); ++i) {
        if (!hit[i]) continue;
        if (runs.empty() || runs.back().last != i - 1) runs.push_back({i, i});
        runs.back().last = i;
    }
    return runs;
}

std::string runText(const Run& run) {
    return run.first == run.last ? std::to_string(run.first) : fmt::format("{} to {}", run.first, run.last);
}

/// The distance at which equal runs repeat over the whole axis; 0 if they do not.
std::int64_t periodOf(const std::vector<Run>& runs, std::int64_t extent) {
    const std::int64_t period = runs[1].first - runs[0].first;
    for (std::size_t i = 1; i < runs.size(); ++i) {
        const bool repeats = runs[i].first == runs[i - 1].first + period &&
                             runs[i].last == std::min(runs[i - 1].last + period, extent - 1);
        if (!repeats) return 0;
    }
    return runs.front().first < period && runs.back().first + period >= extent ? period : 0;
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

}  // namespace

Clusters::Clusters(Shape shape, std::vector<std::string> axisNames)
    : m_shape(std::move(shape)), m_names(std::move(axisNames)), m_hit(m_shape.size()) {}

void Clusters::add(const std::vector<std::int64_t>& positions) {
    for (const std::int64_t position : positions) {
        if (m_count++ == 0) {
            m_first = position;
            for (std::size_t axis = 0; axis < m_shape.size(); ++axis) m_hit[axis].resize(m_shape[axis]);
        }
        if (!m_lastIndex.empty() && position - m_last < m_shape.back() - m_lastIndex.back()) {
            m_lastIndex.back() += position - m_last;
            m_hit.back()[m_lastIndex.back()] = true;
        } else {
            m_lastIndex = unflatten(m_shape, position);
            for (std::size_t axis = 0; axis < m_shape.size(); ++axis) m_hit[axis][m_lastIndex[axis]] = true;
        }
        m_last = position;
    }
}

std::string Clusters::axisText(std::size_t axis) const {
    const std::int64_t extent = m_shape[axis];
    const std::vector<Run> runs = runsOf(m_hit[axis]);
    const std::int64_t indices = std::count(m_hit[axis].begin(), m_hit[axis].end(), true);
    const bool isVector = m_shape.size() == 1;
    // A few scattered elements leave indices out by chance, which is no cluster.
    const double chance = std::pow(static_cast<double>(indices) / static_cast<double>(extent), m_count - indices);
    if (indices == extent || (chance > 0.05 && !isVector && runs.size() > 1)) return "";

    const std::string noun = isVector ? "elements" : nounFor(m_names[axis], indices > 1);
    if (runs.size() == 1) return fmt::format("{} {}{}", noun, runText(runs[0]), lastBlockNote(runs[0], extent));
    if (const std::int64_t period = periodOf(runs, extent); period > 0 && runs.size() > 2) {
        return fmt::format("{} {} of every {}", noun, runText(runs[0]), period);
    }
    if (runs.size() > kMostRunsListed) {
        const Run span{runs.front().first, runs.back().last};
        return 2 * (span.last - span.first) < extent ? fmt::format("{} {}", noun, runText(span)) : "";
    }
    std::vector<std::string> listed;
    listed.reserve(runs.size());
    for (const Run& run : runs) listed.push_back(runText(run));
    return fmt::format("{} {}", noun, join(listed, ", "));
}

std::string Clusters::text() const {
    if (m_count == 0) return "";
    const std::string first = shapeText(unflatten(m_shape, m_first));
    if (m_count == 1) return "only at " + first;
    std::vector<std::string> parts;
    parts.reserve(m_shape.size());
    for (std::size_t axis = 0; axis < m_shape.size(); ++axis) parts.push_back(axisText(axis));
    std::erase(parts, "");
    if (!parts.empty()) return "all in " + join(parts, " and ");
    if (2 * (m_last - m_first) < elementCount(m_shape))
        return fmt::format("all between {} and {}", first, shapeText(m_lastIndex));
    return "spread over the whole tensor";
}

}  // namespace layoutscope
