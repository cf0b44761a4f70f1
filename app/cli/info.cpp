#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/statistics.h"
#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope::cli {
namespace {

/// A tensor as the file and the flags together describe it.
struct Line {
    TensorEntry entry;
    std::optional<Statistics> statistics;
};

const std::string& layoutOf(const TensorEntry& entry) {
    return entry.layout.empty() ? entry.layoutLabel : entry.layout;
}

void appendNote(TensorEntry& entry, const std::string& note) {
    entry.note += entry.note.empty() ? note : "; " + note;
}

Json jsonOf(const Line& line) {
    const TensorEntry& entry = line.entry;
    Json json;
    json["name"] = orNull(entry.name);
    json["dtype"] = entry.dtype ? Json(nameOf(*entry.dtype)) : Json();
    json["shape"] = entry.shape;
    json["layout"] = orNull(layoutOf(entry));
    json["logical_shape"] = orNull(entry.logicalShape);
    json["encoding"] = orNull(entry.encoding);
    json["note"] = orNull(entry.note);
    json["unsupported"] = orNull(entry.unsupported);
    if (const auto& weight = entry.quantised) {
        json["quantised"] = {{"weight", weight->name.empty() ? entry.name : weight->name},
                             {"scheme", weight->scheme},
                             {"shape", weight->shape},
                             {"parts", weight->parts}};
    }
    if (const auto& use = entry.use) {
        json["use"] = {{"operator", use->op},
                       {"node", orNull(use->node)},
                       {"order", use->order},
                       {"role", nameOf(use->role)},
                       {"axes", orNull(use->axes)}};
    }
    if (line.statistics) {
        Json& stats = json["stats"];
        stats["min"] = line.statistics->min;
        stats["max"] = line.statistics->max;
        stats["mean"] = line.statistics->mean;
        stats["nan"] = line.statistics->nanCount;
        stats["infinite"] = line.statistics->infiniteCount;
    }
    return json;
}

/// "AWQ 4-bit [384, 384]" beside a weight's codes.
std::string weightTextOf(const TensorEntry& entry) {
    const auto& weight = entry.quantised;
    if (!weight || weight->scheme == entry.encoding) return "";
    return weight->lacked || weight->shape == entry.shape
               ? weight->scheme
               : fmt::format("{} {}", weight->scheme, shapeText(weight->shape));
}

Row rowOf(const Line& line) {
    const TensorEntry& entry = line.entry;
    // Blocks are only decoded to their dtype.
    Row row{entry.name,
            entry.blocks ? entry.encoding : std::string(entry.dtype ? nameOf(*entry.dtype) : "?"),
            shapeText(entry.shape),
            weightTextOf(entry),
            entry.blocks ? "" : entry.encoding,
            layoutOf(entry),
            entry.logicalShape ? shapeText(*entry.logicalShape) : ""};
    if (const auto& use = entry.use) {
        row.insert(row.end(), {fmt::format("{} {}", use->order, use->op), std::string(nameOf(use->role)), use->axes});
    } else {
        row.resize(row.size() + 3);
    }
    if (const auto& stats = line.statistics) {
        for (const double value : {stats->min, stats->max, stats->mean}) {
            row.push_back(stats->finiteCount > 0 ? fmt::format("{:.6g}", value) : "-");
        }
        row.insert(row.end(), {withThousands(stats->nanCount), withThousands(stats->infiniteCount)});
    } else {
        row.resize(row.size() + 5);
    }
    row.push_back(entry.unsupported.empty() ? entry.note : "cannot be read: " + entry.unsupported);
    return row;
}

/// ", 8 quantised weights (Q4_K, Q6_K)", or nothing.
std::string quantisedCountOf(const Listing& listing) {
    std::int64_t count = 0;
    std::vector<std::string> schemes;
    for (const TensorEntry& entry : listing.tensors) {
        if (!entry.quantised && !entry.blocks) continue;
        ++count;
        const std::string& scheme = entry.quantised ? entry.quantised->scheme : entry.encoding;
        if (std::ranges::count(schemes, scheme) == 0) schemes.push_back(scheme);
    }
    if (count == 0) return "";
    return fmt::format(", {} quantised weight{} ({})", withThousands(count), count == 1 ? "" : "s",
                       join(schemes, ", "));
}

class InfoCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "info",
                .summary = "Lists the tensors of a file or a folder",
                .examples = {"model.safetensors --stats"},
                .flags = {{"FILE", "", "A tensor file, or a folder of them", &shared.file, Need::Required},
                          {"--stats", "", "Read the values too: min, max, mean, NaNs and infinities", &m_stats}},
                .describesInput = true,
                .takesPart = true};
    }

    ExitCode run() override {
        const Listing listing = caller().open(shared.file, shared.input);
        if (!shared.json || listing.format == "raw") printNotes(listing.notes);
        const std::vector<Line> lines = namingFile(shared.file, [&] { return linesOf(listing); });
        const auto json = [&] {
            Json whole{{"format", listing.format}, {"notes", listing.notes}, {"tensors", Json::array()}};
            for (const Line& line : lines) whole["tensors"].push_back(jsonOf(line));
            return whole;
        };
        caller().present({.json = json, .print = [&] { print(listing, lines); }}, shared.json);
        return ExitCode::Success;
    }

private:
    void print(const Listing& listing, const std::vector<Line>& lines) const {
        printLine(fmt::format("{}: {}, {} tensor{}{}", shared.file, listing.format,
                              withThousands(std::ssize(listing.tensors)), listing.tensors.size() == 1 ? "" : "s",
                              quantisedCountOf(listing)));
        std::vector<Row> rows(lines.size());
        std::ranges::transform(lines, rows.begin(), [](const Line& line) { return rowOf(line); });
        printTable({"name", "dtype", "shape", "quantised weight", "encoding", "layout", "logical shape", "operator",
                    "role", "axes", "min", "max", "mean", "NaN", "inf", "note"},
                   rows);
    }

    [[nodiscard]] std::vector<Line> linesOf(const Listing& listing) const {
        const InputDescription& input = shared.input;
        const bool described =
            input != InputDescription{.tensor = input.tensor, .format = input.format} || listing.format == "raw";
        std::span<const TensorEntry> entries = listing.tensors;
        if (described || !input.tensor.empty()) entries = {&findTensor(listing, input.tensor), 1};

        const bool amongOthers = entries.size() > 1;
        std::vector<Line> lines;
        const PassControl whole = caller().watch("reading");
        for (const TensorEntry& entry : entries) {
            const auto shareOf = [&](std::size_t done) {
                return static_cast<double>(done) / static_cast<double>(entries.size());
            };
            const PassControl control = partOf(whole, shareOf(lines.size()), shareOf(lines.size() + 1));
            const std::optional<WeightPart> part = partAskedOf(entry);
            if (part && (!amongOthers || entry.quantised || entry.blocks)) {
                lines.push_back(partLine(entry, *part, amongOthers, control));
            } else {
                lines.push_back(described ? describedLine(entry, control) : listedLine(entry, control));
            }
        }
        return lines;
    }

    /// Among others, a weight that cannot be read gets a line that says why.
    [[nodiscard]] Line partLine(const TensorEntry& entry, WeightPart part, bool amongOthers,
                                const PassControl& control) const {
        Line line{{.name = entry.name,
                   .shape = entry.shape,
                   .encoding = entry.quantised ? entry.quantised->scheme : entry.encoding,
                   .quantised = entry.quantised,
                   .use = part == WeightPart::Values || part == WeightPart::Codes ? entry.use : std::nullopt}};
        try {
            const Values values = readValues(entry, shared.input, part).values;
            line.entry.dtype = values.dtype();
            line.entry.shape = values.shape();
            if (m_stats) line.statistics = computeStatistics(values.whole(), control);
        } catch (const Error& error) {
            if (!amongOthers) throw;
            line.entry.unsupported = error.what();
        }
        return line;
    }

    [[nodiscard]] Line describedLine(const TensorEntry& entry, const PassControl& control) const {
        const Input input = readTensor(entry, shared.input);
        const Layout& layout = input.tensor.layout();
        const bool plain = equalsIgnoringCase(layout.text(), "plain");
        return {.entry = {.name = entry.name,
                          .dtype = input.tensor.dtype(),
                          .shape = layout.deviceShape(),
                          .encoding = entry.encoding,
                          .layout = plain ? "" : layout.text(),
                          .logicalShape = plain ? std::nullopt : std::optional(layout.shape()),
                          .note = join(input.notes, "; ")},
                .statistics = m_stats ? std::optional(computeStatistics(input.tensor, control)) : std::nullopt};
    }

    [[nodiscard]] Line listedLine(const TensorEntry& entry, const PassControl& control) const {
        Line line{entry};
        if (!entry.unsupported.empty()) return line;
        if (!entry.dtype) {
            appendNote(line.entry, "the file does not name the dtype; give --dtype");
            return line;
        }
        if (!m_stats) return line;
        if (entry.blocks) return {entry, computeStatistics(readValues(entry, {}).values.whole(), control)};
        const bool unknownPadding = !entry.layout.empty() && !entry.logicalShape;
        if (unknownPadding) appendNote(line.entry, "the statistics include any padding; give --shape to leave it out");
        const Input input = readTensor(entry, {.from = unknownPadding ? "plain" : ""});
        line.statistics = computeStatistics(input.tensor, control);
        return line;
    }

    bool m_stats = false;
};

}  // namespace

std::unique_ptr<Command> makeInfoCommand() {
    return std::make_unique<InfoCommand>();
}

}  // namespace layoutscope::cli
