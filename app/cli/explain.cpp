#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/explain/explain_values.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/io/tensor_writer.h"
#include "core/report/notebook.h"
#include "core/report/reports.h"

namespace layoutscope::cli {
namespace {

class ExplainCommand final : public Command {
public:
    Usage usage() override {
        return {
            .name = "explain",
            .summary = "Finds how one tensor was made from another: layout, dtype, scale and faults",
            .examples = {"ref.npy out.bin --restore fixed.npy"},
            .flags = {{"REF", "", "The reference", &shared.referenceFile, Need::Required},
                      {"OTHER", "", "The suspect; bare bytes need no description", &shared.file, Need::Required},
                      {"--restore", "OUT", "Writes OTHER's values in REF's order and units, as float32", &m_restored}},
            .describesInput = true,
            .describesReference = true,
            .takesTolerance = true,
            .takesPart = true};
    }

    ExitCode run() override {
        const ExplainOptions options = withTolerance(ExplainOptions{});
        const ValuesSource reference = openReference();
        const Listing listing = caller().open(shared.file, shared.input);
        const std::optional<WeightPart> part = statedPart();
        const SuspectInput input = namingFile(shared.file, [&]() -> SuspectInput {
            const TensorEntry& entry = findTensor(listing, shared.input.tensor);
            if (!part) return readSuspect(entry, shared.input, reference.values.shape());
            const auto [values, notes] = readValues(entry, shared.input, part);
            return {{.tensor = values.whole(), .values = std::make_shared<const Values>(values)}, notes};
        });
        printNotes(listing.notes);
        printNotes(input.notes);

        std::optional<TensorWriter> writer;
        if (!m_restored.empty()) {
            std::vector<std::filesystem::path> inputs = listing.files;
            inputs.insert(inputs.end(), reference.listing.files.begin(), reference.listing.files.end());
            writer.emplace(m_restored, reference.name, DType::Float32, Layout::plain(reference.values.shape()), inputs);
        }
        const Explanation explanation =
            explainValues(reference.values, input.suspect, options, caller().watch("explaining"));
        Report report{.json = [&] { return jsonOf(explanation, input.suspect); },
                      .print = [&] { printText(textOf(explanation, input.suspect)); },
                      .figure = [&] { return explanationFigure(explanation, reference.values, input.suspect); }};
        if (!explanation.candidates.empty()) {
            report.restore = [values = reference.values, suspect = input.suspect,
                              best = explanation.candidates.front()](const PassControl& control) {
                return restore(values.whole(), suspect, best, control);
            };
        }
        if (writer && !report.restore) {
            printNote(fmt::format("{} was not written, for there is no mapping to undo", m_restored));
        } else if (writer) {
            restoreInPieces(reference.values, input.suspect, explanation.candidates.front(),
                            std::bind_front(&TensorWriter::write, &*writer), caller().watch("restoring"));
            writer->commit();
            if (explanation.verdict == Verdict::Ambiguous)
                printNote(fmt::format("{} follows the first candidate", m_restored));
        }
        caller().present(report, shared.json);
        return explanation.verdict == Verdict::Match ? ExitCode::Success : ExitCode::Different;
    }

private:
    std::string m_restored;
};

}  // namespace

std::unique_ptr<Command> makeExplainCommand() {
    return std::make_unique<ExplainCommand>();
}

}  // namespace layoutscope::cli
