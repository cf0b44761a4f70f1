#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/layout_error.h"

namespace layoutscope {

struct StageOption {
    std::string_view key;
    std::string_view value;
    TextSpan where;

    [[nodiscard]] bool is(std::string_view name) const;
    /// The numbers between `separator`s, each at least `least`. Throws a LayoutError otherwise.
    [[nodiscard]] std::vector<std::int64_t> numbers(char separator, std::int64_t least) const;
    [[noreturn]] void refuse(const std::string& message) const { throw LayoutError(message, where); }
};

/// A stage of the form `name` or `name:key=value,key=value`. The views point into the parsed text.
struct NamedStage {
    std::string_view name;
    std::vector<StageOption> options;
};

/// Throws a LayoutError that points into `text`.
[[nodiscard]] NamedStage parseNamedStage(std::string_view text);

}  // namespace layoutscope
