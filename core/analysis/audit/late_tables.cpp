#include "core/analysis/audit/late_tables.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kLatestStart = 1 << 15;
constexpr std::int64_t kMostTableValues = 1 << 22;
/// A file must not choose how long an audit takes.
constexpr int kMostTablesTried = 16;

/// That of bfloat16.
constexpr double kRounding = 0x1p-8;

enum class Wave { Angle, Sine, Cosine };

/// A table's values, and how its columns lie.
struct LateTable {
    std::vector<double> values;
    Frequencies columns;
    double gain = 1;

    [[nodiscard]] bool holds(Wave wave, std::int64_t start) const {
        const auto width = std::ssize(columns);
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            const std::int64_t position = start + i / width;
            const double angle = static_cast<double>(position) * columns[i % width];
            const double wanted =
                wave == Wave::Angle ? angle : gain * (wave == Wave::Sine ? std::sin(angle) : std::cos(angle));
            // The frequencies may have been rounded to float16, and an angle then is off by as much.
            if (!(std::abs(values[i] - wanted) <=
                  kRounding * gain + std::min(0x1p-10 * angle, wave == Wave::Angle ? HUGE_VAL : 0.05)))
                return false;
        }
        return true;
    }
};

/// Each frequency once, in two halves, or twice side by side.
std::vector<Frequencies> arrangementsOf(const Frequencies& frequencies, std::int64_t width) {
    if (width == std::ssize(frequencies)) return {frequencies};
    if (width != 2 * std::ssize(frequencies)) return {};
    std::vector<Frequencies> both(2);
    for (std::int64_t i = 0; i < width; ++i) {
        both[0].push_back(frequencies[i % (width / 2)]);
        both[1].push_back(frequencies[i / 2]);
    }
    return both;
}

std::optional<std::pair<Wave, std::int64_t>> waveAndStartOf(const LateTable& table) {
    for (std::int64_t start = 0; start < kLatestStart; ++start) {
        for (const Wave wave : {Wave::Angle, Wave::Sine, Wave::Cosine}) {
            if (table.holds(wave, start)) return std::pair(wave, start);
        }
    }
    return std::nullopt;
}

}  // namespace

Entries lateTablesOf(const Frequencies& frequencies, double gain, const Listing& graph) {
    std::map<std::pair<Wave, std::int64_t>, Entries> found;
    int tried = 0;
    for (const TensorEntry& entry : graph.tensors) {
        if (!entry.use || entry.quantised || !entry.use->axes.empty() || entry.shape.size() < 2 ||
            entry.use->role != ConstantRole::Operand || elementCount(entry.shape) > kMostTableValues || !entry.dtype ||
            !isFloat(*entry.dtype))
            continue;
        const std::vector<Frequencies> arrangements = arrangementsOf(frequencies, tableShapeOf(entry.shape).back());
        const std::optional<Values> values =
            arrangements.empty() || isConstant({&entry}) ? std::nullopt : tryToOpen({&entry});
        if (!values || ++tried > kMostTablesTried) continue;
        LateTable table{.values = std::vector<double>(values->count()), .gain = gain};
        values->read({0, values->count()}, table.values.data());
        for (const Frequencies& columns : arrangements) {
            table.columns = columns;
            if (const auto kind = waveAndStartOf(table)) found[*kind].push_back(&entry);
        }
    }
    Entries tables;
    for (const auto& [kind, entries] : found) {
        const auto [wave, start] = kind;
        if (wave == Wave::Angle || found.contains({wave == Wave::Sine ? Wave::Cosine : Wave::Sine, start}))
            tables.insert(tables.end(), entries.begin(), entries.end());
    }
    return tables;
}

}  // namespace layoutscope::auditing
