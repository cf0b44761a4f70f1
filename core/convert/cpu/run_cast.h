#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/convert/cpu/cast_kernels.h"

namespace layoutscope::cpu {

/// Casts runs of little-endian elements by the fastest route that gives the bits of castBits().
/// A 4-bit element takes a byte, whose high nibble means nothing.
class RunCast {
public:
    explicit RunCast(const ScalarCast& cast);

    /// Whether run() is a plain copy.
    [[nodiscard]] bool copies() const { return m_cast.copiesBits; }
    /// Whether run() heeds `streaming`, which is as for a CastKernel.
    [[nodiscard]] bool streams() const { return !m_steps.empty(); }
    void run(const std::byte* in, std::int64_t count, std::byte* out, bool streaming, Prefetcher& ahead) const;
    void run(const std::byte* in, std::int64_t count, std::byte* out) const {
        Prefetcher none;
        run(in, count, out, false, none);
    }

private:
    struct Step {
        CastKernel kernel;
        ScalarCast cast;
    };

    [[nodiscard]] static std::vector<Step> vectorRoute(const ScalarCast& cast);
    void runSteps(const std::byte* in, std::int64_t count, std::byte* out, bool streaming, Prefetcher& ahead) const;

    ScalarCast m_cast;
    std::vector<Step> m_steps;            ///< With float32 between them.
    std::vector<std::uint64_t> m_ofByte;  ///< The result for each byte, where that is faster.
};

}  // namespace layoutscope::cpu
