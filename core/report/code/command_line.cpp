#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/report/code/code.h"

namespace layoutscope {

std::string commandLine(const std::filesystem::path& path, const InputDescription& input,
                        const TargetDescription& target) {
    const std::string file = path.empty() ? "tensor.npy" : path.string();
    std::string line = "layoutscope-cli convert " + shellWord(file.starts_with('-') ? "./" + file : file);
    // With `=`, a value that starts with a dash is not taken for a flag.
    const auto add = [&](const char* flag, std::string_view value) {
        if (!value.empty()) line += std::string(" --") + flag + (value.starts_with('-') ? "=" : " ") + shellWord(value);
    };
    if (!path.empty()) add("tensor", input.tensor);
    const std::pair<const char*, const std::string&> flags[] = {
        {"format", input.format}, {"dtype", input.dtype},     {"shape", input.shape},          {"from", input.from},
        {"offset", input.offset}, {"strides", input.strides}, {"byte-order", input.byteOrder}, {"to", target.to},
        {"cast", target.cast},    {"scale", target.scale},    {"bias", target.bias},           {"fill", target.fill}};
    for (const auto& [flag, value] : flags) add(flag, trim(value));
    return line + (target.saturate ? " --saturate" : "") + " -o converted.bin\n";
}

}  // namespace layoutscope
