#include "app/flags/terminal_text.h"

#include <algorithm>

namespace layoutscope {

std::size_t columnsOf(std::string_view text) {
    return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace layoutscope
