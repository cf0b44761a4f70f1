#include "app/flags/flags.h"

#include <fmt/core.h>

#include "app/flags/terminal_text.h"
#include "core/base/text.h"
#include "core/convert/converter.h"
#include "core/io/open.h"
#include "core/io/quoting.h"

namespace layoutscope {
namespace {

/// In the order of Field.
constexpr auto kFlagNames =
    std::to_array<std::string_view>({"tensor", "format", "dtype", "shape", "from", "offset", "strides", "byte-order",
                                     "to", "cast", "scale", "bias", "fill"});

std::string_view flagName(Field field) {
    return kFlagNames[static_cast<std::size_t>(field)];
}

constexpr std::string_view kConverting = "Converting";

struct Group {
    std::string_view title;
    std::string prefix;
    Flags flags;

    void add(Field field, std::string valueName, std::string& value, std::string help) {
        std::string name = "--" + prefix;
        name += flagName(field);
        flags.push_back({std::move(name), std::move(valueName), std::move(help), &value, Need::Optional, title});
    }
};

std::string formatNames() {
    std::vector<std::string> formats;
    for (const FileFormat& format : fileFormats()) formats.emplace_back(format.name);
    return join(formats, ", ");
}

}  // namespace

Flags inputFlags(InputDescription& input, const std::string& prefix) {
    static const std::string formats = formatNames();
    Group group{prefix.empty() ? "Describing the input" : "Describing the reference", prefix};
    group.add(Field::Tensor, "NAME", input.tensor, "Which tensor, when the file holds several");
    group.add(Field::DType, "T", input.dtype, "How to read the bytes: float16, bf16, kNumberTypeInt8, onnx:10...");
    group.add(Field::Shape, "S", input.shape, "The logical shape: 1,3,8,8 or 1x3x8x8; one -1 is inferred");
    group.add(Field::From, "LAYOUT", input.from, "How the bytes are laid out; by default as recorded, or else plain");
    group.add(Field::Offset, "BYTES", input.offset, "Bytes to skip; with it, bytes may also be left over");
    group.add(Field::Strides, "S", input.strides, "Strides of raw bytes, in elements");
    group.add(Field::ByteOrder, "little|big", input.byteOrder, "Byte order of raw bytes");
    group.add(Field::Format, "NAME", input.format, "In place of detection: " + formats);
    return std::move(group.flags);
}

Flags targetFlags(TargetDescription& target) {
    Group group{kConverting};
    group.add(Field::To, "LAYOUT", target.to, "A name, a tag, a pattern or pasted text; plain by default");
    group.add(Field::Cast, "T", target.cast, "The dtype of the result");
    group.flags.push_back(
        {"--saturate", "", "Clamp values that would overflow or wrap", &target.saturate, Need::Optional, kConverting});
    group.add(Field::Scale, "S", target.scale, "Gives x*S + B, rounded and clamped for an integer result");
    group.add(Field::Bias, "B", target.bias, "See --scale");
    group.add(Field::Fill, "V", target.fill, "What padding holds: a number, nan or lowest; zero by default");
    return std::move(group.flags);
}

std::vector<std::string> backendChoices() {
    std::vector<std::string> names{"auto"};
    for (const std::shared_ptr<Backend>& backend : allBackends()) names.emplace_back(backend->name());
    return names;
}

Flags backendFlags(std::string& backend) {
    return {{"--backend", "B", join(backendChoices(), ", ") + "; the first by default", &backend, Need::Optional,
             kConverting}};
}

std::string explainFieldError(const FieldError& error, const InputDescription& input, const TargetDescription& target,
                              const std::string& prefix) {
    const std::string flag = prefix + std::string(flagName(error.field()));
    std::string text = fmt::format("--{}: {}", flag, printable(error.what()));
    const std::string_view typed = error.field() == Field::To ? target.to : input.from;
    if (const std::optional<TextSpan> where = error.where()) text += markedText(typed, *where);
    if (!error.suggestion().empty()) text += fmt::format("\n    try: --{} {}", flag, shellWord(error.suggestion()));
    return text;
}

}  // namespace layoutscope
