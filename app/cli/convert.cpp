#include <sys/stat.h>
#include <unistd.h>

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/converter.h"
#include "core/io/tensor_writer.h"

namespace layoutscope::cli {
namespace {

/// Small enough for little memory and smooth progress, and large enough for a GPU.
constexpr std::int64_t kPieceBytes = std::int64_t{64} << 20;

bool isStandardOutput(const std::string& path) {
    struct stat file{};
    struct stat output{};
    return stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 && file.st_dev == output.st_dev &&
           file.st_ino == output.st_ino && !S_ISCHR(file.st_mode);
}

/// "the CPU (no usable GPU: ...)".
std::string placeOf(const RunReport& report, bool automatic) {
    std::string whyNoGpu;
    for (const std::shared_ptr<Backend>& backend : allBackends()) {
        if (backend->name() == report.backend && backend->usesGpu())
            return fmt::format("the GPU, with {}", report.backend);
        if (automatic && backend->name() == "cuda" && !backend->status().available) whyNoGpu = backend->status().detail;
    }
    if (report.backend != "cpu") return fmt::format("the CPU, with {}", report.backend);
    return whyNoGpu.empty() ? "the CPU" : fmt::format("the CPU (no GPU: {})", whyNoGpu);
}

class ConvertCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "convert",
                .summary = "Converts a tensor to another layout and dtype",
                .examples = {"x.npy --to NC1HWC0 --cast float16 -o x.bin"},
                .flags = {{"FILE", "", "A tensor file, or a folder of them", &shared.file, Need::Required},
                          {"-o,--output", "OUT", ".npy, .safetensors, or else raw little-endian bytes", &m_output,
                           Need::Required}},
                .describesInput = true,
                .describesTarget = true,
                .choosesBackend = true};
    }

    ExitCode run() override {
        const Source source = openSource();
        const Conversion conversion = makeConversion(source.tensor, shared.target);
        const Converter converter(shared.backend);
        const bool piped = isStandardOutput(m_output);
        TensorWriter writer(m_output, source.name, conversion.dtype, conversion.layout, source.listing.files);
        const RunReport report = stream(converter, conversion, writer);
        writer.commit();
        if (!report.warning.empty()) printNote(report.warning);
        if (!piped) print(conversion, report);
        return ExitCode::Success;
    }

private:
    static RunReport stream(const Converter& converter, const Conversion& conversion, TensorWriter& writer) {
        const auto progress = progressLine("converting");
        std::int64_t doneBytes = 0;
        const auto sink = [&](std::span<const std::byte> piece) {
            writer.write(piece);
            doneBytes += std::ssize(piece);
            progress(static_cast<double>(doneBytes) / static_cast<double>(conversion.resultBytes()));
        };
        return converter.stream(conversion, sink, {}, kPieceBytes);
    }

    void print(const Conversion& conversion, const RunReport& report) const {
        const Layout& layout = conversion.layout;
        if (shared.json) {
            Json json;
            json["device_shape"] = layout.deviceShape();
            json["logical_shape"] = layout.shape();
            json["dtype"] = nameOf(conversion.dtype);
            json["layout"] = layout.text();
            json["bytes"] = conversion.resultBytes();
            json["padding_slots"] = layout.paddingCount();
            json["backend"] = report.backend;
            json["seconds"] = report.seconds;
            json["warning"] = orNull(report.warning);
            printJson(json);
            return;
        }
        printLine(fmt::format("{} {} {} -> {} {} {}", nameOf(conversion.source.dtype()), shapeText(layout.shape()),
                              conversion.source.layout().text(), nameOf(conversion.dtype),
                              shapeText(layout.deviceShape()), layout.text()));
        printLine(fmt::format("{}: {} bytes of data, converted in {:.3f} ms on {}", m_output,
                              withThousands(conversion.resultBytes()), report.seconds * 1e3,
                              placeOf(report, equalsIgnoringCase(shared.backend, "auto"))));
    }

    std::string m_output;
};

}  // namespace

std::unique_ptr<Command> makeConvertCommand() {
    return std::make_unique<ConvertCommand>();
}

}  // namespace layoutscope::cli
