#pragma once

// The casts of the tiled kernels. A hardware conversion is trusted only with numbers that do not overflow; NaN and
// overflow take their bits from CastConstants. A host build uses the toolkit's own models of those instructions when
// LAYOUTSCOPE_CUDA_HEADERS is defined, and the scalar definition when it is not.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/convert/cuda/kernel_support.h"

#ifdef LAYOUTSCOPE_CUDA_HEADERS
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#else
#include "core/tensor/dtype.h"
#endif

namespace layoutscope::gpu {

/// The floats that the card converts. They are not DTypes, because nvcc 12.0 cannot compile that header's table.
enum class FloatType : std::uint8_t { Float32, Float16, BFloat16, Float8E4M3Fn, Float8E5M2 };

#ifndef LAYOUTSCOPE_CUDA_HEADERS
constexpr NumberFormat formatOfFloat(FloatType type) {
    constexpr DType kInOrder[] = {DType::Float32, DType::Float16, DType::BFloat16, DType::Float8E4M3Fn,
                                  DType::Float8E5M2};
    return formatOf(kInOrder[static_cast<int>(type)]);
}
#endif

template <typename To, typename From>
LAYOUTSCOPE_KERNEL To sameBits(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

/// The bits of the float32 with the same value; any NaN for a NaN.
template <FloatType From>
LAYOUTSCOPE_KERNEL std::uint32_t widen(std::uint32_t bits) {
    if constexpr (From == FloatType::Float32) {
        return bits;
    } else if constexpr (From == FloatType::BFloat16) {
        return bits << 16;
    } else {
        static_assert(From == FloatType::Float16);
#ifdef LAYOUTSCOPE_CUDA_HEADERS
        return sameBits<std::uint32_t>(__half2float(__ushort_as_half(static_cast<std::uint16_t>(bits))));
#else
        return static_cast<std::uint32_t>(
            encode(decode(bits, formatOfFloat(From)), formatOfFloat(FloatType::Float32), {}));
#endif
    }
}

/// A float32, rounded to nearest even. The result for NaN and for an overflow is unspecified.
template <FloatType To>
LAYOUTSCOPE_KERNEL std::uint32_t narrow(std::uint32_t bits) {
#ifdef LAYOUTSCOPE_CUDA_HEADERS
    if constexpr (To == FloatType::Float32) {
        return bits;
    } else if constexpr (To == FloatType::Float16) {
        return __half_as_ushort(__float2half_rn(sameBits<float>(bits)));
    } else if constexpr (To == FloatType::BFloat16) {
        // CUDA 12.0 has __bfloat16_as_ushort() only from compute capability 8.0.
        return static_cast<__nv_bfloat16_raw>(__float2bfloat16_rn(sameBits<float>(bits))).x;
    } else {
        static_assert(To == FloatType::Float8E4M3Fn || To == FloatType::Float8E5M2);
        return __nv_cvt_float_to_fp8(sameBits<float>(bits), __NV_SATFINITE,
                                     To == FloatType::Float8E5M2 ? __NV_E5M2 : __NV_E4M3);
    }
#else
    return static_cast<std::uint32_t>(encode(decode(bits, formatOfFloat(FloatType::Float32)), formatOfFloat(To), {}));
#endif
}

inline constexpr std::uint32_t kFloat32Infinity = 0x7F800000;

/// The bits of the smallest float32 that overflows a type.
template <FloatType To>
inline constexpr std::uint32_t kFirstOverflow = kFloat32Infinity;
template <>
inline constexpr std::uint32_t kFirstOverflow<FloatType::Float16> = 0x477FF000;  // 65520
template <>
inline constexpr std::uint32_t kFirstOverflow<FloatType::BFloat16> = 0x7F7F8000;  // 2^128 - 2^119
template <>
inline constexpr std::uint32_t kFirstOverflow<FloatType::Float8E4M3Fn> = 0x43E80001;  // just above 464
template <>
inline constexpr std::uint32_t kFirstOverflow<FloatType::Float8E5M2> = 0x47700000;  // 61440

template <typename SourceBits, typename TargetBits>
struct CastTypes {
    using Source = SourceBits;
    using Target = TargetBits;
    /// Elements in a vector, which is kVectorBytes on the wider side.
    static constexpr int kLanes = kVectorBits / (sizeof(Source) > sizeof(Target) ? kBitsOf<Source> : kBitsOf<Target>);
    static constexpr bool kMoves = false;
};

template <typename Bits>
struct MoveCast : CastTypes<Bits, Bits> {
    static constexpr bool kMoves = true;

    template <typename Memory>
    static LAYOUTSCOPE_KERNEL Bits apply(Bits bits, const CastConstants&, Memory&, const Buffers&) {
        return bits;
    }
};

template <typename Bits>
struct LookupCast : CastTypes<std::uint8_t, Bits> {
    template <typename Memory>
    static LAYOUTSCOPE_KERNEL Bits apply(std::uint8_t bits, const CastConstants& constants, Memory& memory,
                                         const Buffers& buffers) {
        return static_cast<Bits>(entryOf<std::uint32_t>(memory, buffers, constants.lookupAt, bits));
    }
};

struct UInt8ToFloat32Cast : CastTypes<std::uint8_t, std::uint32_t> {
    template <typename Memory>
    static LAYOUTSCOPE_KERNEL std::uint32_t apply(std::uint8_t bits, const CastConstants&, Memory&, const Buffers&) {
        return sameBits<std::uint32_t>(static_cast<float>(bits));
    }
};

/// Through float32, which holds the source exactly, so the value is rounded once.
template <FloatType From, typename SourceBits, FloatType To, typename TargetBits>
struct FloatCast : CastTypes<SourceBits, TargetBits> {
    template <typename Memory>
    static LAYOUTSCOPE_KERNEL TargetBits apply(SourceBits bits, const CastConstants& constants, Memory&,
                                               const Buffers&) {
        const std::uint32_t wide = widen<From>(bits);
        const std::uint32_t magnitude = wide & 0x7FFFFFFFU;
        const std::uint32_t overflow =
            wide == magnitude ? constants.positiveOverflowBits : constants.negativeOverflowBits;
        const std::uint32_t special = magnitude > kFloat32Infinity ? constants.nanBits : overflow;
        const std::uint32_t rounded = narrow<To>(wide);
        return static_cast<TargetBits>(magnitude < kFirstOverflow<To> ? rounded : special);
    }
};

/// Calls `visit` with a value of the type that implements `kind`.
template <typename Visitor>
void visitCast(CastKind kind, const Visitor& visit) {
    using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
    constexpr FloatType kF32 = FloatType::Float32;
    constexpr FloatType kF16 = FloatType::Float16;
    constexpr FloatType kBf16 = FloatType::BFloat16;
    // clang-format off
    switch (kind) {
        case CastKind::MoveNibble: return visit(MoveCast<Nibble>{});
        case CastKind::Move1: return visit(MoveCast<uint8_t>{});
        case CastKind::Move2: return visit(MoveCast<uint16_t>{});
        case CastKind::Move4: return visit(MoveCast<uint32_t>{});
        case CastKind::Move8: return visit(MoveCast<uint64_t>{});
        case CastKind::Lookup1: return visit(LookupCast<uint8_t>{});
        case CastKind::Lookup2: return visit(LookupCast<uint16_t>{});
        case CastKind::Lookup4: return visit(LookupCast<uint32_t>{});
        case CastKind::UInt8ToFloat32: return visit(UInt8ToFloat32Cast{});
        case CastKind::Float16ToFloat32: return visit(FloatCast<kF16, uint16_t, kF32, uint32_t>{});
        case CastKind::Float16ToBFloat16: return visit(FloatCast<kF16, uint16_t, kBf16, uint16_t>{});
        case CastKind::BFloat16ToFloat32: return visit(FloatCast<kBf16, uint16_t, kF32, uint32_t>{});
        case CastKind::BFloat16ToFloat16: return visit(FloatCast<kBf16, uint16_t, kF16, uint16_t>{});
        case CastKind::Float32ToFloat16: return visit(FloatCast<kF32, uint32_t, kF16, uint16_t>{});
        case CastKind::Float32ToBFloat16: return visit(FloatCast<kF32, uint32_t, kBf16, uint16_t>{});
        case CastKind::Float32ToE4M3: return visit(FloatCast<kF32, uint32_t, FloatType::Float8E4M3Fn, uint8_t>{});
        case CastKind::Float32ToE5M2: return visit(FloatCast<kF32, uint32_t, FloatType::Float8E5M2, uint8_t>{});
    }
    // clang-format on
}

}  // namespace layoutscope::gpu
