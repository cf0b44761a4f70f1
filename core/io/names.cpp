#include "core/io/names.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace layoutscope {

std::string validUtf8(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return std::string(text);
    using Json = nlohmann::json;
    return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

bool naturallyBefore(std::string_view a, std::string_view b) {
    return strverscmp(std::string(a).c_str(), std::string(b).c_str()) < 0;
}

std::string excerpt(std::string_view text) {
    constexpr std::size_t kLongest = 80;
    std::string shown = validUtf8(text.substr(0, kLongest));
    std::ranges::replace(shown, '\0', ' ');
    return "'" + shown + (text.size() > kLongest ? "…'" : "'");
}

}  // namespace layoutscope
