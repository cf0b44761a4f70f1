#pragma once

#include <fmt/core.h>

#include <utility>

#include "core/base/error.h"

namespace layoutscope {

/// Throws an Error with a formatted message.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
    throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace layoutscope
