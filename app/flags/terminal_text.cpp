#include "app/flags/terminal_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/quoting.h"

namespace layoutscope {

std::size_t columnsOf(std::string_view text) {
    return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string markedText(std::string_view text, TextSpan where) {
    constexpr std::size_t kMostBytesBeside = 160;
    if (text.empty() || where.begin > text.size()) return {};
    std::string_view before = text.substr(0, where.begin);
    before.remove_prefix(std::max(before.rfind('\n') + 1, before.size() - std::min(before.size(), kMostBytesBeside)));
    std::string_view after = text.substr(where.begin, kMostBytesBeside);
    after = after.substr(0, after.find_first_of("\r\n"));
    const std::size_t width = std::max<std::size_t>(columnsOf(printable(after.substr(0, where.length))), 1);
    return fmt::format("\n    {}{}\n    {:{}}{:~<{}}", printable(before), printable(after), "",
                       columnsOf(printable(before)), "^", width);
}

std::string explainThreadsError(std::string_view message, std::optional<TextSpan> where, std::string_view text) {
    return "--threads: " + printable(message) + (where ? markedText(text, *where) : "");
}

}  // namespace layoutscope
