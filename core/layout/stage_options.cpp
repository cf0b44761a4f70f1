#include "core/layout/stage_options.h"

#include <fmt/core.h>

#include "core/base/arithmetic.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// More than a border needs for every axis and its mode.
constexpr std::size_t kMaxOptions = 64;

}  // namespace

bool StageOption::is(std::string_view name) const {
    return equalsIgnoringCase(key, name);
}

std::vector<std::int64_t> StageOption::numbers(char separator, std::int64_t least) const {
    std::vector<std::int64_t> result;
    const std::string lower = toLower(value);
    for (const std::string_view piece : split(lower, separator)) {
        const std::optional<std::int64_t> number = parseInteger(piece);
        if (!number || *number < least || *number > kMaxSize) {
            refuse(fmt::format("{} takes whole numbers from {} to 2^56, not '{}'", key, least, value));
        }
        result.push_back(*number);
    }
    return result;
}

NamedStage parseNamedStage(std::string_view text) {
    const std::size_t colon = text.find(':');
    NamedStage stage{.name = trim(text.substr(0, colon))};
    if (colon == std::string_view::npos) return stage;
    for (const std::string_view piece : split(text.substr(colon + 1), ',')) {
        const std::size_t equals = piece.find('=');
        StageOption option{.key = trim(piece.substr(0, equals)),
                           .where = {static_cast<std::size_t>(piece.data() - text.data()), piece.size()}};
        if (equals == std::string_view::npos) option.refuse(fmt::format("expected key=value, but found '{}'", piece));
        if (stage.options.size() == kMaxOptions) option.refuse(fmt::format("a stage may have {} options", kMaxOptions));
        option.value = trim(piece.substr(equals + 1));
        for (const StageOption& earlier : stage.options) {
            if (earlier.key == option.key) option.refuse(fmt::format("{} is given twice", option.key));
        }
        stage.options.push_back(option);
    }
    return stage;
}

}  // namespace layoutscope
