#include "core/analysis/audit/audit.h"

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/report/audit_page.h"
#include "core/report/audit_pictures.h"

namespace layoutscope::cli {
namespace {

using namespace auditing;

Json jsonOf(const std::optional<Layout>& layout) {
    return layout ? Json(layout->text()) : Json();
}

Json jsonOf(const std::optional<Piece::Part>& part) {
    return part ? Json{{"axis", part->axis}, {"begin", part->begin}, {"end", part->begin + part->count}} : Json();
}

Json jsonOf(const TensorEntry* entry) {
    return orNull(entry->name);
}

Json jsonOf(const AuditedPair& pair) {
    const Judgement& judgement = *pair.judgement;
    Json json;
    json["reference"] = jsonOf(pair.reference.entry);
    json["other"] = jsonOf(pair.other.entry);
    json["verdict"] = nameOf(judgement.verdict);
    json["layout"] = jsonOf(judgement.layout);
    json["ok"] = judgement.ok;
    json["summary"] = judgement.summary();
    json["expected"] = jsonOf(judgement.expected);
    json["oddity"] = orNull(pair.oddity);
    json["paired_by"] = nameOf(pair.how);
    json["reference_part"] = jsonOf(pair.reference.part);
    json["other_part"] = jsonOf(pair.other.part);
    json["checked"] = judgement.check.slots;
    json["mismatched"] = judgement.check.mismatched;
    json["max_abs_error"] = judgement.check.maxAbsError;
    json["relative_error"] = judgement.check.relativeError();
    return json;
}

Json jsonOf(const Finding& finding) {
    return {{"kind", nameOf(finding.kind)}, {"text", finding.text}, {"pairs", finding.pairs}};
}

template <typename Item>
Json listOf(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(jsonOf(item));
    return list;
}

Json jsonOf(const Audit& audit) {
    Json json;
    json["ok"] = audit.ok();
    json["findings"] = listOf(audit.findings);
    json["pairs"] = listOf(audit.pairs);
    json["unpaired"] = {{"reference", listOf(audit.unpairedReferences)}, {"other", listOf(audit.unpairedOthers)}};
    json["ignored"] = listOf(audit.ignored);
    return json;
}

void print(const Audit& audit, bool all) {
    std::vector<Row> rows;
    for (const AuditedPair& pair : audit.pairs) {
        const Judgement& judgement = *pair.judgement;
        if (!all && judgement.ok && pair.oddity.empty()) continue;
        rows.push_back({std::string(nameOf(pair.standing())), pair.reference.title(), pair.other.title(),
                        errorText(judgement), judgement.summary()});
    }
    for (const TensorEntry* entry : audit.unpairedReferences)
        rows.push_back({"fail", Piece{entry}.title(), "-", "", "unpaired"});
    for (const TensorEntry* entry : audit.unpairedOthers)
        rows.push_back({"note", "-", Piece{entry}.title(), "", "unpaired"});
    printTable({"", "reference", "other", "error", "what happened"}, rows);
    if (!rows.empty()) printLine("");
    for (const Finding& finding : audit.findings)
        printLine(fmt::format("{:4}  {}", nameOf(finding.kind), finding.text));
    printLine("");
    printLine(audit.summary());
}

std::string conventionNames() {
    std::vector<std::string> names;
    for (const Convention& convention : shippedConventions()) names.push_back(convention.name);
    return join(names, ", ");
}

class AuditCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "audit",
                .summary = "Checks that every tensor of a checkpoint arrived in its conversion",
                .examples = {"model.safetensors.index.json model.gguf --expect hf-gguf --report audit.html"},
                .flags = {{"REF", "", "The original: a file or a folder", &shared.referenceFile, Need::Required},
                          {"OTHER", "", "The conversion", &shared.file, Need::Required},
                          {"--expect", "NAME|FILE",
                           fmt::format("Allow only this convention: {} or a file", conventionNames()), &m_expected},
                          {"--pairs", "FILE", "Pair tensors as this convention does, whatever its layouts", &m_pairs},
                          {"--only", "GLOB", "Check only the tensors of REF with such a name", &m_only},
                          {"--report", "OUT.html", "Write one HTML page, with pictures", &m_report},
                          {"--save", "OUT.json", "Write the pairs and their layouts as a convention", &m_save},
                          {"--all", "", "List the pairs that are ok too", &m_all}}};
    }

    ExitCode run() override {
        AuditOptions options{.only = m_only, .thumbnails = !m_report.empty()};
        if (!m_expected.empty()) options.expected = loadConvention(m_expected);
        if (!m_pairs.empty()) options.pairs = loadConvention(m_pairs);
        const std::shared_ptr<const Listing> reference = openCheckpoint(shared.referenceFile);
        const std::shared_ptr<const Listing> other = openCheckpoint(shared.file);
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

        const Audit audit = runAudit(reference, other, options, {.progress = progressLine("auditing")});
        if (report) report->commitText(auditPage(audit));
        if (saved) saved->commitText(conventionText(conventionOf(audit)));
        shared.json ? printJson(jsonOf(audit)) : print(audit, m_all);
        return audit.ok() ? ExitCode::Success : ExitCode::Different;
    }

private:
    std::string m_expected;
    std::string m_pairs;
    std::string m_only;
    std::string m_report;
    std::string m_save;
    bool m_all = false;
};

}  // namespace

std::unique_ptr<Command> makeAuditCommand() {
    return std::make_unique<AuditCommand>();
}

}  // namespace layoutscope::cli
