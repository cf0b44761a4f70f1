#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/json.h"
#include "core/analysis/compare/compare_values.h"
#include "core/report/notebook.h"
#include "core/report/reports.h"

namespace layoutscope::cli {
namespace {

class CompareCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "compare",
                .summary = "Compares two tensors in logical order, and checks padding",
                .examples = {"ref.npy out.bin --dtype float16 --from NC1HWC0"},
                .flags = {{"REF", "", "The reference", &shared.referenceFile, Need::Required},
                          {"OTHER", "", "The tensor to check; its shape defaults to the reference's", &shared.file,
                           Need::Required},
                          {"--fill", "V", "What OTHER's padding must hold: a number, nan or lowest", &m_fill}},
                .describesInput = true,
                .describesReference = true,
                .takesTolerance = true,
                .takesPart = true};
    }

    ExitCode run() override {
        CompareOptions options = withTolerance(CompareOptions{});
        const Values reference = openReference().values;
        const Values other = openValues(shared.file, shared.input, statedPart(), reference.shape()).values;
        if (!m_fill.empty()) options.fillBits = blaming(Field::Fill, [&] { return parseFill(m_fill, other.dtype()); });
        const Comparison result = namingFile(
            shared.file, [&] { return compareValues(reference, other, options, caller().watch("comparing")); });
        caller().present(
            {.json = [&] { return jsonOf(result); },
             .print = [&] { printText(textOf(result, reference, other)); },
             .figure =
                 [&] { return pairFigure(reference, other, result.mismatched > 0 ? &result.mismatches : nullptr); }},
            shared.json);
        return result.equal() ? ExitCode::Success : ExitCode::Different;
    }

private:
    std::string m_fill;
};

}  // namespace

std::unique_ptr<Command> makeCompareCommand() {
    return std::make_unique<CompareCommand>();
}

}  // namespace layoutscope::cli
