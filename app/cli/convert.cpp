#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "app/cli/caller.h"
#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/analysis/cast_losses.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/converter.h"
#include "core/io/tensor_writer.h"
#include "core/layout/pasted.h"

namespace layoutscope::cli {
namespace {

/// Small enough for little memory and smooth progress, and large enough for a GPU.
constexpr std::int64_t kPieceBytes = std::int64_t{64} << 20;

bool isStandardOutput(const std::string& path) {
    if (path == "-") return true;
    struct stat file{};
    struct stat output{};
    return stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 && file.st_dev == output.st_dev &&
           file.st_ino == output.st_ino && !S_ISCHR(file.st_mode);
}

/// "the CPU (no GPU: ...)".
std::string placeOf(const RunReport& report) {
    const bool onGpu = std::ranges::any_of(allBackends(), [&](const std::shared_ptr<Backend>& backend) {
        return backend->name() == report.backend && backend->usesGpu();
    });
    const std::string place =
        report.backend == "cpu" ? "the CPU" : fmt::format("the {}, with {}", onGpu ? "GPU" : "CPU", report.backend);
    return report.reason.empty() ? place : fmt::format("{} ({})", place, report.reason);
}

/// One kind of loss that the user did not ask for.
struct Damage {
    Loss loss;
    std::string_view kind;  ///< As JSON names it.
    std::string happened;
    std::string_view advice;
};

std::vector<Damage> damageBy(const Conversion& conversion) {
    const CastLosses losses = countLosses(conversion, caller().watch("checking the cast"));
    const DType dtype = conversion.dtype;
    const auto outside = [&](std::string_view result) {
        return fmt::format("did not fit {} ({} to {}) and {}", nameOf(dtype), valueText(lowestBits(dtype), dtype),
                           valueText(highestBits(dtype), dtype), result);
    };
    constexpr std::string_view kAdviceOnRange =
        "use a wider dtype or --scale, or --saturate to ask for the nearest end";
    std::vector<Damage> all{
        {losses.overflowed, isFloat(dtype) ? "overflowed" : "wrapped",
         outside(!isFloat(dtype)           ? "wrapped around"
                 : losses.newNan.count > 0 ? "overflowed to NaN"
                                           : "overflowed to infinity"),
         kAdviceOnRange},
        {conversion.cast.saturate ? Loss{} : losses.clamped, "clamped", outside("got clamped"), kAdviceOnRange},
        {losses.flushed, "zeroed", fmt::format("became zero, being too small for {}", nameOf(dtype)),
         "if they matter, use a wider dtype or a larger --scale"},
        {losses.lostNan, "nan_lost", fmt::format("went from NaN to a number, since {} has no NaN", nameOf(dtype)),
         "find where the NaN comes from, or use a dtype that has one"}};
    std::erase_if(all, [](const Damage& damage) { return damage.loss.count == 0; });
    return all;
}

std::string warningOf(const Damage& damage, const Conversion& conversion) {
    const Tensor& source = conversion.source;
    const Index first = unflatten(source.shape(), damage.loss.firstPosition);
    return fmt::format("{} of {} values {}. The first is {} at {}{}; {}", withThousands(damage.loss.count),
                       withThousands(source.layout().elementCount()), damage.happened,
                       valueText(source.bitsAt(first), source.dtype()), shapeText(first),
                       conversion.cast.rescale ? ", before the scale and bias" : "", damage.advice);
}

void warnOf(const std::vector<Damage>& damages, const Conversion& conversion) {
    for (const Damage& damage : damages) caller().warn(warningOf(damage, conversion));
}

class ConvertCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "convert",
                .summary = "Converts a tensor to another layout and dtype",
                .examples = {"x.npy --to NC1HWC0 --cast float16 -o x.bin"},
                .flags = {{"FILE", "", "A tensor file, or a folder of them", &shared.file, Need::Required},
                          {"-o,--output", "OUT",
                           ".npy, .safetensors, or else raw little-endian bytes; - is standard output", &m_output,
                           Need::Required}},
                .describesInput = true,
                .describesTarget = true,
                .choosesBackend = true,
                .takesPart = true};
    }

    ExitCode run() override {
        const ValuesSource source = openSource();
        const Conversion conversion = makeConversion(source.values.whole(), shared.target);
        printNotes(readingNotes(conversion.layout));
        const Taken taken = m_output.empty() ? caller().take(conversion, shared.backend) : Taken::No;
        // To count the losses of a tensor on a card would fetch all of it.
        if (taken == Taken::OnHost) warnOf(damageBy(conversion), conversion);
        if (taken != Taken::No) return ExitCode::Success;

        const Converter converter(shared.backend);
        const bool piped = isStandardOutput(m_output);
        TensorWriter writer(m_output, source.name, conversion.dtype, conversion.layout, source.listing.files,
                            OutputFile::Dash::StandardOutput);
        const RunReport report = stream(converter, conversion, writer);
        const std::vector<Damage> damages = damageBy(conversion);
        writer.commit();
        if (!report.warning.empty()) printNote(report.warning);
        if (!piped) {
            caller().present({.json = [&] { return asJson(conversion, report, damages); },
                              .print = [&] { print(conversion, report); }},
                             shared.json);
        }
        warnOf(damages, conversion);
        return ExitCode::Success;
    }

private:
    static RunReport stream(const Converter& converter, const Conversion& conversion, TensorWriter& writer) {
        const PassControl control = caller().watch("converting");
        std::int64_t doneBytes = 0;
        const auto sink = [&](std::span<const std::byte> piece) {
            writer.write(piece);
            doneBytes += std::ssize(piece);
            if (control.progress)
                control.progress(static_cast<double>(doneBytes) / static_cast<double>(conversion.resultBytes()));
        };
        return converter.stream(conversion, sink, control.stop, kPieceBytes);
    }

    static Json asJson(const Conversion& conversion, const RunReport& report, const std::vector<Damage>& damages) {
        const Layout& layout = conversion.layout;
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
        json["losses"] = Json::array();
        for (const Damage& damage : damages) {
            json["losses"].push_back({{"kind", damage.kind},
                                      {"count", damage.loss.count},
                                      {"first_index", unflatten(layout.shape(), damage.loss.firstPosition)}});
        }
        return json;
    }

    void print(const Conversion& conversion, const RunReport& report) const {
        const Layout& layout = conversion.layout;
        printLine(fmt::format("{} {} {} -> {} {} {}", nameOf(conversion.source.dtype()), shapeText(layout.shape()),
                              conversion.source.layout().text(), nameOf(conversion.dtype),
                              shapeText(layout.deviceShape()), layout.text()));
        printLine(fmt::format("{}: {} bytes of data, converted in {:.3f} ms on {}", m_output,
                              withThousands(conversion.resultBytes()), report.seconds * 1e3, placeOf(report)));
    }

    std::string m_output;
};

}  // namespace

std::unique_ptr<Command> makeConvertCommand() {
    return std::make_unique<ConvertCommand>();
}

}  // namespace layoutscope::cli
