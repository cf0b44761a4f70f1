#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/tensor/dtype.h"

namespace layoutscope {

/// x·scale + bias, in float64. An integer target is then rounded to nearest even and clamped.
struct Rescale {
    double scale = 1;
    double bias = 0;

    friend bool operator==(const Rescale&, const Rescale&) = default;
};

struct CastOptions {
    bool saturate = false;  ///< Clamp where a float would overflow or an integer would wrap.
    std::optional<Rescale> rescale;

    friend bool operator==(const CastOptions&, const CastOptions&) = default;
};

/// The bits of a padding value: a number, `nan` or `lowest`. A float rounds to nearest.
/// Throws if the dtype cannot hold it (NaN or 1.5 in an integer, 300 in a uint8, 1e9 in a float16).
[[nodiscard]] std::uint64_t parseFill(std::string_view text, DType dtype);

}  // namespace layoutscope
