#pragma once

#include <cstdint>

namespace layoutscope::cpu {

/// Calls `visit` with a zero of the unsigned type that is `bytes` wide, if there is one.
template <typename Visit>
[[gnu::always_inline]] inline void withWord(std::int64_t bytes, Visit visit) {
    if (bytes == 1) visit(std::uint8_t{});
    if (bytes == 2) visit(std::uint16_t{});
    if (bytes == 4) visit(std::uint32_t{});
    if (bytes == 8) visit(std::uint64_t{});
}

}  // namespace layoutscope::cpu
