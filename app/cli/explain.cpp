#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/explain/explain_values.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/io/tensor_writer.h"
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
        const Listing listing = openListing(shared.file, shared.input);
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
            explainValues(reference.values, input.suspect, options, {.progress = progressLine("explaining")});
        if (writer && explanation.candidates.empty()) {
            printNote(fmt::format("{} was not written, for there is no mapping to undo", m_restored));
        } else if (writer) {
            writer->write(
                restore(reference.values.whole(), input.suspect, explanation.candidates.front()).stored().footprint());
            writer->commit();
            if (explanation.verdict == Verdict::Ambiguous)
                printNote(fmt::format("{} follows the first candidate", m_restored));
        }
        shared.json ? printJson(jsonOf(explanation, input.suspect)) : printText(textOf(explanation, input.suspect));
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
