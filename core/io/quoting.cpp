#include "core/io/quoting.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/io/names.h"

namespace layoutscope {

std::string printable(std::string_view text) {
    const std::string valid = validUtf8(text);
    std::string shown;
    for (std::size_t at = 0; at < valid.size();) {
        const auto lead = static_cast<unsigned char>(valid[at]);
        const std::size_t length = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
        unsigned code = length == 1 ? lead : lead & 0x7FU >> length;
        for (std::size_t i = 1; i < length; ++i) code = code << 6 | (valid[at + i] & 0x3F);
        const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
        const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
        shown += control    ? fmt::format("\\x{:02x}", code)
                 : reorders ? fmt::format("\\u{:04x}", code)
                            : valid.substr(at, length);
        at += length;
    }
    return shown;
}

std::string shellWord(std::string_view text) {
    const auto isPlain = [](char c) {
        return isLetter(c) || isDigit(c) || std::string_view("_.,/:-").find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, isPlain)) return std::string(text);
    if (printable(text) == text) {
        std::string quoted = "'";
        for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
        return quoted + "'";
    }
    std::string escaped = "$'";
    for (const char c : text) {
        escaped += isPlain(c) ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    return escaped + "'";
}

}  // namespace layoutscope
