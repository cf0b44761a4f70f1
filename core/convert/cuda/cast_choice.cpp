#include "core/convert/cuda/cast_choice.h"

#include <array>
#include <bit>

#include "core/tensor/dtype.h"

namespace layoutscope::gpu {
namespace {

struct NativeCast {
    DType from;
    DType to;
    CastKind kind;
};

constexpr auto kNativeCasts = std::to_array<NativeCast>({
    {DType::UInt8, DType::Float32, CastKind::UInt8ToFloat32},
    {DType::Float16, DType::Float32, CastKind::Float16ToFloat32},
    {DType::Float16, DType::BFloat16, CastKind::Float16ToBFloat16},
    {DType::BFloat16, DType::Float32, CastKind::BFloat16ToFloat32},
    {DType::BFloat16, DType::Float16, CastKind::BFloat16ToFloat16},
    {DType::Float32, DType::Float16, CastKind::Float32ToFloat16},
    {DType::Float32, DType::BFloat16, CastKind::Float32ToBFloat16},
    {DType::Float32, DType::Float8E4M3Fn, CastKind::Float32ToE4M3},
    {DType::Float32, DType::Float8E5M2, CastKind::Float32ToE5M2},
});

/// By the target's width: 1, 2, 4 and 8 bytes.
constexpr std::array kMoves{CastKind::Move1, CastKind::Move2, CastKind::Move4, CastKind::Move8};
constexpr std::array kLookups{CastKind::Lookup1, CastKind::Lookup2, CastKind::Lookup4};

}  // namespace

std::optional<CastKind> chooseCastKind(const ScalarCast& cast, ElementCoding coding) {
    if (cast.copiesBits && cast.to.bits == 4 && coding.pitchBits == 4) return CastKind::MoveNibble;
    if (cast.to.bits < 8 || coding.pitchBits < 8 || (coding.bigEndian && coding.pitchBits > 8)) return {};
    const std::size_t width = std::countr_zero(cast.to.bits / 8U);
    if (cast.copiesBits) return kMoves[width];
    for (const NativeCast& native : kNativeCasts) {
        if (!cast.rescales && cast.from == formatOf(native.from) && cast.to == formatOf(native.to)) return native.kind;
    }
    if (coding.pitchBits == 8 && width < kLookups.size()) return kLookups[width];
    return {};
}

CastConstants makeCastConstants(const ScalarCast& cast, std::uint64_t fillBits) {
    const auto bitsFor = [&](Exact::Category category, bool negative) {
        return static_cast<std::uint32_t>(encode({.category = category, .negative = negative}, cast.to, cast.rounding));
    };
    return {.fillBits = fillBits,
            .nanBits = bitsFor(Exact::Category::Nan, false),
            .positiveOverflowBits = bitsFor(Exact::Category::Infinite, false),
            .negativeOverflowBits = bitsFor(Exact::Category::Infinite, true)};
}

std::vector<std::uint32_t> makeLookupTable(CastKind kind, const ScalarCast& cast, ElementCoding coding) {
    if (kind < kLookups.front() || kind > kLookups.back()) return {};
    std::vector<std::uint32_t> results(256);
    for (std::size_t byte = 0; byte < results.size(); ++byte) {
        results[byte] = static_cast<std::uint32_t>(castBits(byte & lowBits(coding.valueBits), cast));
    }
    return results;
}

}  // namespace layoutscope::gpu
