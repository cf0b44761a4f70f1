#include "core/base/json.h"

#include <algorithm>
#include <array>

#include "core/base/fail.h"
#include "core/base/limits.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;

/// Looks the text over before anything is built from it. The library's own callback could count levels too, but takes
/// time with the square of an object's size.
class Check final : public Json::json_sax_t {
public:
    explicit Check(std::size_t textBytes) : m_textBytes(textBytes) {}

    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(number_integer_t /*value*/) override { return true; }
    bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
    bool string(string_t& /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool key(string_t& /*name*/) override { return true; }
    bool start_object(std::size_t /*size*/) override { return descend(1); }
    bool start_array(std::size_t /*size*/) override { return descend(1); }
    bool end_object() override { return descend(-1); }
    bool end_array() override { return descend(-1); }

    bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) override {
        if (position > m_textBytes) fail("its JSON ends too early; it may be cut off (truncated)");
        // What the library last read may be of any length, and need not be text.
        const std::string_view cause = causeOf(error);
        fail("its JSON is malformed: {}",
             cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '"))));
    }

private:
    bool descend(int levels) {
        checkNesting(m_depth += levels);
        return true;
    }

    std::size_t m_textBytes;
    int m_depth = 0;
};

}  // namespace

Json parseJson(std::string_view text) {
    checkHeaderSize(text.size());
    Check check(text.size());
    Json::sax_parse(text, &check, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
    return Json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
}

Json parseJsonObject(std::string_view text) {
    Json json = parseJson(text);
    if (!json.is_object()) fail("its JSON is not an object");
    return json;
}

std::string withoutBareFloats(std::string_view json) {
    checkHeaderSize(json.size());
    std::string text;
    for (bool isInText = false; !json.empty();) {
        constexpr std::array<std::string_view, 3> kBare{"Infinity", "-Infinity", "NaN"};
        const auto* bare =
            isInText ? kBare.end() : std::ranges::find_if(kBare, [&](auto word) { return json.starts_with(word); });
        const std::string_view next = bare != kBare.end() ? *bare : json.substr(0, json[0] == '\\' ? 2 : 1);
        isInText = isInText != (next == "\"");
        text += bare != kBare.end() ? fmt::format(R"({{"__float__":"{}"}})", next) : std::string(next);
        json.remove_prefix(next.size());
    }
    return text;
}

std::string_view causeOf(const Json::exception& error) {
    const std::string_view message = error.what();
    return message.substr(message.find("] ") + 2);
}

}  // namespace layoutscope
