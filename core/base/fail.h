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

/// For a handler that would take an Error for a verdict on the input, or go on without that input.
inline void passOnLackOfRoom(const Error& error) {
    if (const auto* lack = dynamic_cast<const LackOfRoom*>(&error)) throw *lack;
}

}  // namespace layoutscope
