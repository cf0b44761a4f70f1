#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {
namespace {

Json jsonOf(DType dtype) {
    Json json;
    json["name"] = nameOf(dtype);
    json["bits"] = bitsOf(dtype);
    for (const FrameworkInfo& framework : kFrameworks) {
        Json& cell = json[std::string(framework.key)];
        const std::optional<FrameworkDType> spelling = dtypeIn(framework.framework, dtype);
        if (!spelling) continue;
        cell["name"] = spelling->name;
        cell["code"] = orNull(spelling->code);
    }
    return json;
}

/// Eleven frameworks side by side would not fit a terminal, so each dtype has a block of its own.
void print(DType dtype) {
    printLine(fmt::format("{}: {} bits, from {} to {}", nameOf(dtype), bitsOf(dtype),
                          valueText(lowestBits(dtype), dtype), valueText(highestBits(dtype), dtype)));
    std::vector<Row> rows;
    for (const FrameworkInfo& framework : kFrameworks) {
        const std::optional<FrameworkDType> spelling = dtypeIn(framework.framework, dtype);
        if (!spelling) continue;
        rows.push_back({fmt::format("    {}", framework.title), spelling->name,
                        spelling->code.empty() ? "" : fmt::format("{}:{}", framework.key, spelling->code)});
    }
    printTable({}, rows);
}

class DTypesCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "dtypes",
                .summary = "Lists each dtype's name and code in each framework",
                .examples = {"nnvm:12"},
                .flags = {{"DTYPE", "", "Only this one, by any of its names or codes", &m_wanted}}};
    }

    ExitCode run() override {
        Json json;
        for (const DTypeInfo& info : kDTypes) {
            if (!m_wanted.empty() && info.dtype != parseDType(m_wanted)) continue;
            json["dtypes"].push_back(jsonOf(info.dtype));
            if (!shared.json) print(info.dtype);
        }
        if (shared.json) printJson(json);
        return ExitCode::Success;
    }

private:
    std::string m_wanted;
};

}  // namespace

std::unique_ptr<Command> makeDTypesCommand() {
    return std::make_unique<DTypesCommand>();
}

}  // namespace layoutscope::cli
