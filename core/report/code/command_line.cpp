#include "core/base/text.h"
#include "core/io/quoting.h"
#include "core/report/code/code.h"

namespace layoutscope {
namespace {

std::string fileWord(const std::filesystem::path& path) {
    const std::string file = path.empty() ? "tensor.npy" : path.string();
    return " " + shellWord(file.starts_with('-') ? "./" + file : file);
}

/// Nothing for no value. With `=`, a value that starts with a dash is not taken for a flag.
std::string flagWords(const std::string& flag, std::string_view value) {
    return value.empty() ? "" : " --" + flag + (value.starts_with('-') ? "=" : " ") + shellWord(value);
}

std::string inputFlags(const std::filesystem::path& path, const InputDescription& input, const std::string& prefix) {
    std::string words = path.empty() ? "" : flagWords(prefix + "tensor", input.tensor);
    const std::pair<const char*, const std::string&> flags[] = {
        {"format", input.format}, {"dtype", input.dtype},     {"shape", input.shape},         {"from", input.from},
        {"offset", input.offset}, {"strides", input.strides}, {"byte-order", input.byteOrder}};
    for (const auto& [flag, value] : flags) words += flagWords(prefix + flag, trim(value));
    return words;
}

}  // namespace

std::string commandLine(const std::filesystem::path& path, const InputDescription& input,
                        const TargetDescription& target, bool decodes) {
    std::string line = "layoutscope-cli convert" + fileWord(path) + inputFlags(path, input, "");
    if (decodes) line += " --part values";
    const std::pair<const char*, const std::string&> flags[] = {{"to", target.to},
                                                                {"cast", target.cast},
                                                                {"scale", target.scale},
                                                                {"bias", target.bias},
                                                                {"fill", target.fill}};
    for (const auto& [flag, value] : flags) line += flagWords(flag, trim(value));
    return line + (target.saturate ? " --saturate" : "") + " -o converted.bin\n";
}

std::string explainCommand(const std::filesystem::path& referencePath, const InputDescription& reference,
                           const std::filesystem::path& otherPath, const InputDescription& other) {
    return "layoutscope-cli explain" + fileWord(referencePath) + fileWord(otherPath) +
           inputFlags(referencePath, reference, "ref-") + inputFlags(otherPath, other, "") + "\n";
}

std::string traceCommand(const std::filesystem::path& referencePath, const InputDescription& reference,
                         const std::filesystem::path& otherPath, const InputDescription& other,
                         const std::filesystem::path& graph) {
    return "layoutscope-cli trace" + fileWord(referencePath) + fileWord(otherPath) +
           inputFlags(referencePath, reference, "ref-") + inputFlags(otherPath, other, "") +
           flagWords("graph", graph.native()) + "\n";
}

std::string auditCommand(const std::filesystem::path& referencePath, const std::filesystem::path& otherPath,
                         const std::string& expected) {
    return "layoutscope-cli audit" + fileWord(referencePath) + fileWord(otherPath) + flagWords("expect", expected) +
           "\n";
}

}  // namespace layoutscope
