#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/probe/shape_advice.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/layout/pasted.h"
#include "core/report/probe_words.h"

namespace layoutscope::cli {
namespace {

void addCheck(const PackerCheck& check, Json& json) {
    json["ok"] = check.passes();
    json["summary"] = summaryOf(check);
    json["layout"] = check.performed ? Json(check.performed->text()) : Json();
    json["lost_elements"] = check.lostElements;
    json["departing_slots"] = check.intended ? Json(check.departingSlots) : Json();
    json["first_departure"] = Json();
    if (const std::optional<Departure>& first = check.firstDeparture) {
        json["first_departure"] = {{"slot", first->slot},
                                   {"intended", orNull(first->intended)},
                                   {"found", orNull(first->found)},
                                   {"summary", sentenceOf(*first)}};
    }
}

class ProbeCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "probe",
                .summary =
                    "Writes tensors whose values are their own indices, and reads back what your packer made of them",
                .examples = {"--shape 2,19,3,5 --dtype float16 -o probe.npy",
                             "--shape 2,19,3,5 --dtype float16 --to NC1HWC0 --check packed.bin"},
                .flags = {{"--shape", "S", "The logical shape", &shared.input.shape, Need::Required},
                          {"--dtype", "T", "The narrowest dtype that the values pass through", &shared.input.dtype,
                           Need::Required},
                          {"-o,--output", "OUT", "Where to write; several probes become NAME.0.npy, NAME.1.npy, ...",
                           &m_output},
                          {"--check", "FILE", "Your packer's output for each probe, in order", &m_checked},
                          {"--to", "LAYOUT", "The layout that the packer is meant to make", &shared.target.to}}};
    }

    ExitCode run() override {
        if (m_output.empty() == m_checked.empty()) fail("give either -o to write probes, or --check to read them back");
        const ProbeCode code(statedShape(), statedDType());
        const ShapeAdvice advice =
            blaming(Field::To, [&] { return adviseOnShape(code.shape(), code.dtype(), shared.target.to); });
        Json json{{"warnings", advice.warnings}, {"better_shape", orNull(advice.better)}};
        const bool passes = m_checked.empty() ? write(code, json) : check(code, json);
        if (shared.json) {
            printJson(json);
        } else {
            printNotes(advice.warnings);
            if (advice.better) printNote(fmt::format("--shape {} would show more", shapeArgument(*advice.better)));
        }
        return passes ? ExitCode::Success : ExitCode::Different;
    }

private:
    bool write(const ProbeCode& code, Json& json) const {
        std::vector<std::string> files;
        for (const std::filesystem::path& path : code.write(m_output)) files.push_back(path.string());
        json["files"] = files;
        if (shared.json) return true;
        printLine(fmt::format("wrote {}", join(files, ", ")));
        printLine(files.size() == 1
                      ? "Run it through your packer, then repeat this command with --check OUTPUT in place of -o."
                      : "Run each through your packer, then repeat this command with --check and the outputs, in "
                        "order, in place of -o.");
        return true;
    }

    bool check(const ProbeCode& code, Json& json) const {
        const std::vector<StoredArray> outputs = readPackerOutputs({m_checked.begin(), m_checked.end()}, code.dtype());
        std::optional<Layout> intended;
        if (!trim(shared.target.to).empty()) intended = Layout::make(shared.target.to, code.shape(), code.dtype());
        if (intended) printNotes(readingNotes(*intended));
        const PackerCheck result = checkPacker(code, outputs, intended);
        addCheck(result, json);
        if (!shared.json) printLine(summaryOf(result));
        if (!shared.json && result.firstDeparture) printLine(departureText(result));
        return result.passes();
    }

    std::string m_output;
    std::vector<std::string> m_checked;
};

}  // namespace

std::unique_ptr<Command> makeProbeCommand() {
    return std::make_unique<ProbeCommand>();
}

}  // namespace layoutscope::cli
