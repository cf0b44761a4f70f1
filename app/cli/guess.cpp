#include "core/analysis/guess/guess.h"

#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/json.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/report/reports.h"

namespace layoutscope::cli {
namespace {

class GuessCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "guess",
                .summary = "Ranks readings of bare bytes that have no reference",
                .examples = {"frame.bin", "out.bin --shape 1,3,224,224"},
                .flags = {{"FILE", "", "The bytes", &shared.file, Need::Required},
                          {"--shape", "S", "The logical shape, if you know it", &shared.input.shape},
                          {"--dtype", "T", "The dtype, if you know it", &shared.input.dtype},
                          {"--tensor", "NAME", "Which tensor, when the file holds several", &shared.input.tensor},
                          {"--format", "NAME", "In place of detection, such as raw", &shared.input.format}}};
    }

    ExitCode run() override {
        const auto shape = shared.input.shape.empty() ? std::nullopt : std::optional(statedShape());
        const Listing listing = caller().open(shared.file, shared.input);
        const std::vector<Guess> guesses = namingFile(shared.file, [&] {
            const TensorEntry& entry = findTensor(listing, shared.input.tensor);
            // With no shape, the layout that the file names is of no use: only its stored elements are read.
            InputDescription description{.dtype = shared.input.dtype};
            if (!shape && !entry.layout.empty()) description.from = "plain";
            return guessReadings(readSuspect(entry, description, shape.value_or(entry.shape)).suspect, shape);
        });
        caller().present({.json = [&] { return jsonOf(guesses); }, .print = [&] { printText(textOf(guesses)); }},
                         shared.json);
        return ExitCode::Success;
    }
};

}  // namespace

std::unique_ptr<Command> makeGuessCommand() {
    return std::make_unique<GuessCommand>();
}

}  // namespace layoutscope::cli
