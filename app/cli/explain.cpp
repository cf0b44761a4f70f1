#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/explain/suspect.h"
#include "core/analysis/explain/undo_code.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/tensor_writer.h"

namespace layoutscope::cli {
namespace {

std::vector<std::string> faultNames(const Candidate& candidate) {
    std::vector<std::string> names;
    names.reserve(candidate.faults.size());
    for (const Fault fault : candidate.faults) names.emplace_back(nameOf(fault));
    return names;
}

Json jsonOf(const Explanation& explanation) {
    Json json{
        {"verdict", nameOf(explanation.verdict)}, {"summary", explanation.summary}, {"candidates", Json::array()}};
    for (const Candidate& candidate : explanation.candidates) {
        Json& each = json["candidates"].emplace_back();
        each["summary"] = candidate.summary;
        each["layout"] = candidate.layout.text();
        each["pattern"] = candidate.layout.pattern();
        each["dtype"] = nameOf(candidate.dtype);
        each["byte_offset"] = candidate.byteOffset;
        each["scale"] = candidate.rescale.scale;
        each["bias"] = candidate.rescale.bias;
        each["matched"] = candidate.matched;
        each["faults"] = faultNames(candidate);
        each["mismatched"] = candidate.mismatched;
        each["where"] = candidate.where;
        each["spare_bytes"] = candidate.spareBytes;
        each["max_abs_error"] = candidate.maxAbsError;
        each["rmse"] = candidate.rmse;
        each["code"] = undoCode(candidate);
    }
    return json;
}

void print(const Explanation& explanation) {
    printLine(fmt::format("{}: {}", nameOf(explanation.verdict), explanation.summary));
    if (explanation.candidates.empty()) return;
    std::vector<Row> rows;
    rows.reserve(explanation.candidates.size());
    for (const Candidate& candidate : explanation.candidates) {
        rows.push_back({matchedText(candidate), fmt::format("{:.3g}", candidate.maxAbsError),
                        std::string(nameOf(candidate.dtype)), join(faultNames(candidate), ", "),
                        candidate.layout.text()});
    }
    printLine("");
    printTable({"matched", "largest error", "dtype", "faults", "layout"}, rows);
    if (explanation.verdict != Verdict::Explained && explanation.verdict != Verdict::Partial) return;
    printLine("");
    printLine("# To undo it, from the tensor's bytes:");
    const std::string code = undoCode(explanation.candidates.front());
    for (std::size_t begin = 0, end = 0; (end = code.find('\n', begin)) != std::string::npos; begin = end + 1) {
        printLine(code.substr(begin, end - begin));
    }
}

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
            .describesReference = true};
    }

    ExitCode run() override {
        const Source reference = openReference();
        const Listing listing = openListing(shared.file, shared.input);
        const SuspectInput input = namingFile(shared.file, [&] {
            return readSuspect(findTensor(listing, shared.input.tensor), shared.input, reference.tensor.shape());
        });
        printNotes(listing.notes);
        printNotes(input.notes);

        std::optional<TensorWriter> writer;
        if (!m_restored.empty()) {
            std::vector<std::filesystem::path> inputs = listing.files;
            inputs.insert(inputs.end(), reference.listing.files.begin(), reference.listing.files.end());
            writer.emplace(m_restored, reference.name, DType::Float32, Layout::plain(reference.tensor.shape()), inputs);
        }
        const Explanation explanation =
            explain(reference.tensor, input.suspect, {}, {.progress = progressLine("explaining")});
        if (writer && explanation.candidates.empty()) {
            printNote(fmt::format("{} was not written, for there is no mapping to undo", m_restored));
        } else if (writer) {
            writer->write(
                restore(reference.tensor, input.suspect, explanation.candidates.front()).stored().footprint());
            writer->commit();
            if (explanation.verdict == Verdict::Ambiguous)
                printNote(fmt::format("{} follows the first candidate", m_restored));
        }
        shared.json ? printJson(jsonOf(explanation)) : print(explanation);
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
