#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/converter.h"

namespace layoutscope::cli {
namespace {

Row rowOf(const BackendTrial& trial) {
    if (!trial.failure.empty()) return {trial.backend, "", "", trial.failure};
    const RunReport& report = trial.report;
    return {
        trial.backend, fmt::format("{:.3f}", report.seconds * 1e3),
        report.seconds > 0 ? fmt::format("{:.2f}", static_cast<double>(report.bytesMoved) / report.seconds / 1e9) : "",
        trial.differingSlots == 0 ? "the reference's bytes"
                                  : fmt::format("{} slots differ", withThousands(trial.differingSlots))};
}

Json jsonOf(const BackendTrial& trial) {
    const bool ran = trial.failure.empty();
    Json json;
    json["name"] = trial.backend;
    json["failure"] = orNull(trial.failure);
    json["seconds"] = ran ? Json(trial.report.seconds) : Json();
    json["differing_slots"] = ran ? Json(trial.differingSlots) : Json();
    return json;
}

class BackendsCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "backends",
                .summary = "Shows what can run here; with a file, compares every backend's bytes and time",
                .examples = {"x.npy --to NHWC --cast float16"},
                .flags = {{"FILE", "", "A tensor to convert on every backend", &shared.file}},
                .describesInput = true,
                .describesTarget = true};
    }

    ExitCode run() override {
        if (!shared.file.empty()) return compare();
        if (shared.input != InputDescription{} || shared.target != TargetDescription{}) fail("name a file to convert");
        Json json;
        std::vector<Row> rows;
        for (const std::shared_ptr<Backend>& backend : allBackends()) {
            const BackendStatus status = backend->status();
            Json& item = json["backends"].emplace_back();
            item["name"] = backend->name();
            item["available"] = status.available;
            item["detail"] = status.detail;
            rows.push_back({std::string(backend->name()), status.available ? "yes" : "no", status.detail});
        }
        print(json, {"backend", "available", "detail"}, rows);
        return ExitCode::Success;
    }

private:
    [[nodiscard]] ExitCode compare() const {
        Json json;
        std::vector<Row> rows;
        bool equal = true;
        const Conversion conversion = makeConversion(openSource().values.whole(), shared.target);
        // Before the trials, which start the card.
        const BackendChoice choice = Converter().choiceFor(conversion);
        const std::vector<BackendTrial> trials = compareBackends(conversion, {}, caller().watch("comparing").progress);
        for (const BackendTrial& trial : trials) {
            json["backends"].push_back(jsonOf(trial));
            rows.push_back(rowOf(trial));
            equal = equal && trial.differingSlots == 0;
        }
        json["equal"] = equal;
        json["auto"] = {{"backend", choice.backend}, {"reason", choice.reason}};
        print(json, {"backend", "ms", "GB/s", "result"}, rows);
        if (!shared.json) printLine(fmt::format("auto chooses {}: {}", choice.backend, choice.reason));
        return equal ? ExitCode::Success : ExitCode::Different;
    }

    void print(const Json& json, const Row& headings, const std::vector<Row>& rows) const {
        shared.json ? printJson(json) : printTable(headings, rows);
    }
};

}  // namespace

std::unique_ptr<Command> makeBackendsCommand() {
    return std::make_unique<BackendsCommand>();
}

}  // namespace layoutscope::cli
