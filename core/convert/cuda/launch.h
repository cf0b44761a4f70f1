#pragma once

// What the host hands to a kernel. Offsets and steps count elements unless their name says otherwise; a name that ends
// in `At` is a byte offset into the launch's tables.

#include <cstddef>
#include <cstdint>

#include "core/base/portable.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope::gpu {

inline constexpr std::uint32_t kBlockThreads = 256;
inline constexpr std::uint32_t kWarpThreads = 32;
/// The widest access of one thread.
inline constexpr int kVectorBytes = 16;
inline constexpr int kVectorBits = 8 * kVectorBytes;
/// Loads that a thread has in flight before it uses the first.
inline constexpr std::uint32_t kBatch = 4;
/// The most blocks, or gathered points, in one launch. Also the range of a Divisor.
inline constexpr std::int64_t kMaxCount = (std::int64_t{1} << 31) - 1;

/// Division by multiplication, exact for dividends up to kMaxCount.
struct Divisor {
    std::uint32_t value = 1;
    std::uint32_t multiplier = 1U << 31;
    std::uint32_t shift = 31;

    /// @pre 1 <= divisor <= kMaxCount.
    [[nodiscard]] static Divisor of(std::int64_t divisor) {
        std::uint32_t bits = 31;
        while ((std::int64_t{1} << (bits - 31)) < divisor) ++bits;
        const std::int64_t reciprocal = ((std::int64_t{1} << bits) + divisor - 1) / divisor;
        return {static_cast<std::uint32_t>(divisor), static_cast<std::uint32_t>(reciprocal), bits};
    }
    [[nodiscard]] LAYOUTSCOPE_PORTABLE std::uint32_t quotient(std::uint32_t dividend) const {
        return static_cast<std::uint32_t>(std::uint64_t{dividend} * multiplier >> shift);
    }
    [[nodiscard]] LAYOUTSCOPE_PORTABLE std::uint32_t remainder(std::uint32_t dividend) const {
        return dividend - quotient(dividend) * value;
    }
};

/// Addresses on the card, each aligned to kVectorBytes. The source may be read to the end of a vector that holds one
/// of its elements, and the target is a whole number of 32-bit words.
struct Buffers {
    const std::byte* source = nullptr;
    std::byte* target = nullptr;
    const std::byte* tables = nullptr;
};

/// The casts that the tiled kernels are compiled for. Every other one takes the gather kernel.
enum class CastKind : std::uint8_t {
    MoveNibble,
    Move1,
    Move2,
    Move4,
    Move8,
    Lookup1,  ///< From any one-byte type, rescaled or not, through a table of all 256 results.
    Lookup2,
    Lookup4,
    UInt8ToFloat32,
    Float16ToFloat32,
    Float16ToBFloat16,
    BFloat16ToFloat32,
    BFloat16ToFloat16,
    Float32ToFloat16,
    Float32ToBFloat16,
    Float32ToE4M3,
    Float32ToE5M2,
};

/// Results that the host takes from castBits(), because the hardware's conversions differ there.
struct CastConstants {
    std::uint64_t fillBits = 0;
    std::uint32_t nanBits = 0;
    std::uint32_t positiveOverflowBits = 0;
    std::uint32_t negativeOverflowBits = 0;
    std::uint32_t lookupAt = 0;
};

/// A loop over tiles.
struct GridLoop {
    Divisor count;
    std::int64_t sourceStep = 0;
    std::int64_t targetStep = 0;
};

/// Runs kernel: one vector, relative to the tile's origin.
struct alignas(8) RunMove {
    static constexpr std::int32_t kPadding = INT32_MIN;

    std::int32_t sourceOffset = 0;
    std::int32_t targetOffset = 0;
};

/// Transpose kernel: one copy from the source into shared memory.
struct alignas(8) TileRead {
    std::int32_t sourceOffset = 0;
    std::uint16_t sharedByte = 0;
    /// A tile needs it if its drift is below the one or at least the other. Otherwise it may lie outside the source.
    std::uint8_t neededBelow = 0;
    std::uint8_t neededFrom = UINT8_MAX;
};

/// Transpose kernel: one vector's worth of elements for the target.
struct alignas(8) TileWrite {
    /// Marks a step of a pattern whose element is padding.
    static constexpr std::uint16_t kPaddingFlag = 0x8000;
    /// The step of an element past the end of its run.
    static constexpr std::uint16_t kAbsent = 0xFFFF;

    std::int32_t targetOffset = 0;
    std::uint16_t sharedOffset = 0;
    std::uint16_t pattern = 0;  ///< Which row of 16-bit steps leads from sharedOffset to each element.
};

enum class WriteMode : std::uint8_t {
    Whole,     ///< A target vector lies in one piece in shared memory.
    Gathered,  ///< Its elements lie where its pattern says.
    Padded,    ///< The same, and some are padding.
    Elements,  ///< The target is not aligned for vectors. A thread stores elements that lie a warp's width apart.
};

/// Tiles of one shape. They all use the same tables.
struct TilePart {
    static constexpr std::uint32_t kMaxLoops = 6;

    std::uint32_t firstBlock = 0;
    std::uint32_t loopCount = 0;
    GridLoop loops[kMaxLoops];  ///< Fastest first.
    std::int64_t sourceStart = 0;
    std::int64_t targetStart = 0;
    std::uint32_t readCount = 0;
    std::uint32_t readsAt = 0;
    std::uint32_t writeCount = 0;
    std::uint32_t writesAt = 0;  ///< Of TileWrites, or of RunMoves.
    std::uint32_t patternsAt = 0;
    bool readsVectors = true;
    WriteMode writeMode = WriteMode::Whole;
};

enum class TileKernel : std::uint8_t { Runs, Transpose };

/// A block for each tile. Edges and padded blocks are parts of the same launch, so they cost no launch of their own.
struct TileLaunch {
    static constexpr std::uint32_t kMaxParts = 8;

    TileKernel kernel = TileKernel::Runs;
    CastKind cast = CastKind::Move1;
    CastConstants constants;
    std::uint32_t blockCount = 0;
    std::uint32_t sharedBytes = 0;
    std::uint32_t partCount = 0;
    TilePart parts[kMaxParts];
};

/// step · (point / inner % extent): what one loop adds to a form.
struct alignas(16) GatherTerm {
    Divisor inner;
    Divisor extent;
    std::int64_t step = 0;
};

/// A linear function of a point's number.
struct alignas(16) GatherForm {
    std::int64_t start = 0;
    std::int64_t limit = 0;  ///< Of a bound.
    std::uint32_t termCount = 0;
    std::uint32_t termsAt = 0;
    std::uint32_t offsetsAt = 0;  ///< Of an offset table.
};

/// Any nest, a thread for each point.
struct GatherLaunch {
    static constexpr std::uint32_t kBlockPoints = kBlockThreads * kBatch;
    static constexpr std::int64_t kPadding = INT64_MIN;

    ScalarCast cast;
    ElementCoding coding;
    std::uint64_t fillBits = 0;
    std::uint32_t pointCount = 0;
    std::uint32_t blockCount = 0;
    GatherForm source;
    GatherForm target;
    std::uint32_t boundCount = 0;
    std::uint32_t boundsAt = 0;
    std::uint32_t tableCount = 0;
    std::uint32_t tablesAt = 0;
};

}  // namespace layoutscope::gpu
