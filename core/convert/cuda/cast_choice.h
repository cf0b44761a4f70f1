#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/convert/cuda/launch.h"

namespace layoutscope::gpu {

/// The tiled kernels' cast that gives the bits of `cast`, if they have one.
[[nodiscard]] std::optional<CastKind> chooseCastKind(const ScalarCast& cast, ElementCoding coding);

/// Everything but `lookupAt`.
[[nodiscard]] CastConstants makeCastConstants(const ScalarCast& cast, std::uint64_t fillBits);

/// The result for each source byte, if `kind` looks its results up; otherwise empty.
[[nodiscard]] std::vector<std::uint32_t> makeLookupTable(CastKind kind, const ScalarCast& cast, ElementCoding coding);

}  // namespace layoutscope::gpu
