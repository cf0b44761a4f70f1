#include "core/analysis/audit/audit.h"

#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/report/audit_page.h"
#include "core/report/reports.h"

namespace layoutscope::cli {
namespace {

using namespace auditing;

class AuditCommand final : public Command {
public:
    Usage usage() override {
        return {
            .name = "audit",
            .summary = "Checks that every tensor of a checkpoint arrived in its conversion",
            .examples = {"llama/ llama.gguf --report audit.html"},
            .flags = {{"REF", "", "The original: a file or a folder", &shared.referenceFile, Need::Required},
                      {"OTHER", "", "The conversion", &shared.file, Need::Required},
                      {"--expect", "NAME|FILE",
                       fmt::format("Allow only this convention: {} or a file", join(shippedConventionNames(), ", ")),
                       &m_expected},
                      {"--pairs", "FILE", "Pair tensors as this convention does, whatever its layouts", &m_pairs},
                      {"--only", "GLOB", "Check only the tensors of REF with such a name", &m_only},
                      {"--ignore", "GLOB", "Leave out the tensors and settings with such a name", &m_ignored},
                      {"--adapter", "FOLDER", "Expect this PEFT adapter to be merged into REF", &m_adapter},
                      {"--report", "OUT.html", "Write one HTML page, with pictures", &m_report},
                      {"--save", "OUT.json", "Write the pairs and their layouts as a convention", &m_save},
                      {"--all", "", "List every finding and every pair", &m_all}},
            .takesTolerance = true};
    }

    ExitCode run() override {
        AuditOptions options = withTolerance(AuditOptions{.only = m_only, .ignored = m_ignored, .adapter = m_adapter});
        if (!m_expected.empty()) options.expected = loadConvention(m_expected);
        if (!m_pairs.empty()) options.pairs = loadConvention(m_pairs);
        const std::shared_ptr<const Listing> reference = caller().openCheckpoint(shared.referenceFile);
        const std::shared_ptr<const Listing> other = caller().openCheckpoint(shared.file);
        std::vector<std::filesystem::path> inputs = Audit{reference, other}.inputs();
        inputs.insert(inputs.end(), {m_expected, m_pairs});
        for (const auto& listing : {reference, other}) {
            for (const std::string& note : listing->notes)
                printNote(fmt::format("{}: {}", listing->path.string(), note));
        }
        // Opened first, so that a wrong path is not found out after minutes of work.
        std::optional<OutputFile> report;
        std::optional<OutputFile> saved;
        if (!m_report.empty()) report.emplace(m_report, inputs);
        if (!m_save.empty()) saved.emplace(m_save, inputs);

        const auto kept =
            std::make_shared<const Audit>(runAudit(reference, other, options, caller().watch("auditing")));
        const Audit& audit = *kept;
        if (report) report->commitText(auditPage(audit));
        if (saved) saved->commitText(conventionText(conventionOf(audit)));
        caller().present({.json = [&] { return jsonOf(audit); },
                          .print = [&] { printText(textOf(audit, m_all)); },
                          .page = [kept] { return auditPage(*kept); }},
                         shared.json);
        return audit.ok() ? ExitCode::Success : ExitCode::Different;
    }

private:
    std::string m_expected;
    std::string m_pairs;
    std::string m_only;
    std::string m_adapter;
    std::vector<std::string> m_ignored;
    std::string m_report;
    std::string m_save;
    bool m_all = false;
};

}  // namespace

std::unique_ptr<Command> makeAuditCommand() {
    return std::make_unique<AuditCommand>();
}

}  // namespace layoutscope::cli
