#include "core/analysis/guess/guess.h"

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/io/open.h"

namespace layoutscope::cli {
namespace {

Json jsonOf(const std::vector<Guess>& guesses) {
    Json json{{"candidates", Json::array()}};
    for (const Guess& guess : guesses) {
        Json& each = json["candidates"].emplace_back();
        each["dtype"] = nameOf(guess.tensor.dtype());
        each["layout"] = guess.tensor.layout().text();
        each["score"] = guess.score;
        each["byte_offset"] = guess.byteOffset;
        each["byte_order"] = guess.tensor.stored().bigEndian ? "big" : "little";
        each["reason"] = guess.reason;
    }
    return json;
}

void print(const std::vector<Guess>& guesses) {
    printLine("These are guesses. With a reference, explain can check them.");
    printLine("");
    std::vector<Row> rows;
    rows.reserve(guesses.size());
    for (const Guess& guess : guesses) {
        rows.push_back({fmt::format("{:.3f}", guess.score), std::string(nameOf(guess.tensor.dtype())),
                        guess.tensor.stored().bigEndian ? "big" : "",
                        guess.byteOffset > 0 ? std::to_string(guess.byteOffset) : "", guess.tensor.layout().text(),
                        guess.reason});
    }
    printTable({"score", "dtype", "byte order", "offset", "layout", "why"}, rows);
}

class GuessCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "guess",
                .summary = "Ranks readings of bare bytes that have no reference",
                .examples = {"out.bin --shape 1,3,224,224"},
                .flags = {{"FILE", "", "The bytes", &shared.file, Need::Required},
                          {"--shape", "S", "The logical shape", &shared.input.shape, Need::Required},
                          {"--dtype", "T", "The dtype, if you know it", &shared.input.dtype},
                          {"--tensor", "NAME", "Which tensor, when the file holds several", &shared.input.tensor},
                          {"--format", "NAME", "In place of detection, such as raw", &shared.input.format}}};
    }

    ExitCode run() override {
        const Shape shape = statedShape();
        const Listing listing = openListing(shared.file, shared.input);
        const std::vector<Guess> guesses = namingFile(shared.file, [&] {
            const TensorEntry& entry = findTensor(listing, shared.input.tensor);
            return guessReadings(readSuspect(entry, {.dtype = shared.input.dtype}, shape).suspect, shape);
        });
        shared.json ? printJson(jsonOf(guesses)) : print(guesses);
        return ExitCode::Success;
    }
};

}  // namespace

std::unique_ptr<Command> makeGuessCommand() {
    return std::make_unique<GuessCommand>();
}

}  // namespace layoutscope::cli
