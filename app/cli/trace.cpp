#include <fmt/core.h>

#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/io/output_file.h"
#include "core/report/reports.h"
#include "core/report/trace_words.h"

namespace layoutscope::cli {
namespace {

class TraceCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "trace",
                .summary = "Finds the first layer at which two runs of a model part, and says why",
                .examples = {"dumps/pytorch dumps/board --report trace.html"},
                .flags = {{"REF", "", "The layers of the sound run: a folder or a file", &shared.referenceFile,
                           Need::Required},
                          {"OTHER", "", "Those of the run in question; bare bytes need no description", &shared.file,
                           Need::Required},
                          {"--graph", "MODEL", "Take the order of execution from this model", &m_graph},
                          {"--ignore", "GLOB", "Leave out the layers with such a name", &m_ignored},
                          {"--noise", "SHARE", "Take any relative error up to this for noise, such as 0.1", &m_noise},
                          {"--report", "OUT.html", "Write one HTML page, with pictures", &m_report},
                          {"--all", "", "List every pair", &m_all}},
                .describesInput = true,
                .describesReference = true,
                .takesTolerance = true};
    }

    ExitCode run() override {
        const auto options =
            withTolerance(tracing::TraceOptions{.referenceRaw = shared.reference,
                                                .otherRaw = shared.input,
                                                .graph = m_graph,
                                                .ignored = m_ignored,
                                                .noise = parseTolerance("--noise", m_noise).value_or(0)});
        std::vector<std::filesystem::path> inputs{m_graph};
        const auto open = [&](const std::string& path, const InputDescription& description) {
            const auto listing = std::make_shared<const Listing>(caller().open(path, {.format = description.format}));
            for (const std::string& note : listing->notes) printNote(fmt::format("{}: {}", path, note));
            inputs.insert(inputs.end(), listing->files.begin(), listing->files.end());
            return listing;
        };
        const auto reference = open(shared.referenceFile, shared.reference);
        const auto other = open(shared.file, shared.input);
        std::optional<OutputFile> report;
        if (!m_report.empty()) report.emplace(m_report, inputs);

        const auto trace =
            std::make_shared<const tracing::Trace>(runTrace(reference, other, options, caller().watch("tracing")));
        if (report) report->commitText(tracePage(*trace));
        caller().present({.json = [&] { return layoutscope::jsonOf(*trace); },
                          .print = [&] { printText(textOf(*trace, m_all)); },
                          .page = [trace] { return tracePage(*trace); }},
                         shared.json);
        return trace->ok() ? ExitCode::Success : ExitCode::Different;
    }

private:
    std::string m_graph;
    std::vector<std::string> m_ignored;
    std::string m_noise;
    std::string m_report;
    bool m_all = false;
};

}  // namespace

std::unique_ptr<Command> makeTraceCommand() {
    return std::make_unique<TraceCommand>();
}

}  // namespace layoutscope::cli
