// Every kernel is a decoder to float32 lanes followed by an encoder. The small floats share one of each, driven by
// their NumberFormat, which keeps the number of loops far below the number of dtype pairs.

#include "core/convert/cpu/cast_kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/convert/cpu/simd_targets.h"
#include "core/tensor/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/convert/cpu/cast_kernels.cpp"
#include <hwy/foreach_target.h>

#include "core/convert/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace layoutscope::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

CastKernel targetFloat32Kernel(const ScalarCast& /*cast*/) {
    return nullptr;
}
CastKernel targetFloat64Kernel(const ScalarCast& /*cast*/) {
    return nullptr;
}

#else

namespace {

using FloatTag = WideTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
constexpr FloatTag kFloats;
constexpr IntTag kInts;

/// Highway's emulation of float16 for other targets mishandles infinity and NaN.
constexpr bool kNativeHalf =
    HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64);
constexpr std::int32_t kInfinityBits = 0x7F800000;
constexpr std::int32_t kNanBits = 0x7FC00000;

HWY_INLINE Ints ints(std::int64_t value) {
    return hn::Set(kInts, static_cast<std::int32_t>(value));
}
HWY_INLINE Ints bitsOf(Floats value) {
    return hn::BitCast(kInts, value);
}
HWY_INLINE Floats fromBits(Ints bits) {
    return hn::BitCast(kFloats, bits);
}
HWY_INLINE Floats powerOfTwo(int exponent) {
    return fromBits(ints(std::int64_t{exponent + 127} << 23));
}

template <typename T>
HWY_INLINE Ints loadInts(const T* in) {
    return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<T, IntTag>(), in));
}

constexpr int kLanes = hn::MaxLanes(kFloats);

/// One vector of T from the low bits of codes(0), codes(1), ...
template <typename T, typename Codes>
HWY_INLINE hn::Vec<WideTag<T> > packed(const Codes& codes, int first = 0) {
    const WideTag<T> tag;
    if constexpr (sizeof(T) == 4) {
        return hn::BitCast(tag, codes(first));
    } else {
        using Wide = hwy::MakeWide<T>;
        return hn::ConcatEven(tag, hn::BitCast(tag, packed<Wide>(codes, first + 4 / sizeof(Wide))),
                              hn::BitCast(tag, packed<Wide>(codes, first)));
    }
}

// A decoder loads one vector of floats. An encoder makes one whole vector from floats(0), floats(1), ...

struct FromFloat32 {
    using Element = float;
    explicit FromFloat32(const ScalarCast& /*cast*/) {}
    static HWY_INLINE Floats load(const Element* in) { return hn::LoadU(kFloats, in); }
};

struct FromNativeHalf {
    using Element = hwy::float16_t;
    explicit FromNativeHalf(const ScalarCast& /*cast*/) {}
    static HWY_INLINE Floats load(const Element* in) {
        return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Element, FloatTag>(), in));
    }
};

struct FromBFloat16 {
    using Element = std::uint16_t;
    explicit FromBFloat16(const ScalarCast& /*cast*/) {}
    static HWY_INLINE Floats load(const Element* in) { return fromBits(hn::ShiftLeft<16>(loadInts(in))); }
};

struct FromBool {
    using Element = std::uint8_t;
    explicit FromBool(const ScalarCast& /*cast*/) {}
    static HWY_INLINE Floats load(const Element* in) {
        return hn::Min(hn::ConvertTo(kFloats, loadInts(in)), hn::Set(kFloats, 1));
    }
};

template <typename T>
struct FromInteger {
    using Element = T;
    explicit FromInteger(const ScalarCast& /*cast*/) {}
    static HWY_INLINE Floats load(const Element* in) { return hn::ConvertTo(kFloats, loadInts(in)); }
};

struct FromNibble {
    using Element = std::uint8_t;
    explicit FromNibble(const ScalarCast& cast) : sign(ints(cast.from.kind == NumberKind::Signed ? 8 : 0)) {}
    HWY_INLINE Floats load(const Element* in) const {
        return hn::ConvertTo(kFloats, hn::Sub(hn::Xor(hn::And(loadInts(in), ints(15)), sign), sign));
    }

    Ints sign;
};

template <typename T>
struct FromSmallFloat {
    using Element = T;
    explicit FromSmallFloat(const ScalarCast& cast)
        : format(cast.from),
          largest(ints(largestFinite(format))),
          infinity(ints(format.specials == Specials::Ieee ? largestFinite(format) + 1 : -1)),
          nanAtSign(ints(format.specials == Specials::NanAtNegativeZero ? signBit(format) : -1)) {}

    HWY_INLINE Floats load(const Element* in) const {
        const Ints bits = loadInts(in);
        const Ints sign = hn::And(bits, ints(signBit(format)));
        const Ints magnitude = hn::And(bits, ints(signBit(format) - 1));
        const Ints normal =
            hn::Add(hn::ShiftLeftSame(magnitude, 23 - format.fractionBits), ints((127 - format.bias) << 23));
        const Floats subnormal =
            hn::Mul(hn::ConvertTo(kFloats, magnitude), powerOfTwo(1 - format.bias - format.fractionBits));
        Ints result = hn::IfThenElse(hn::Lt(magnitude, ints(1 << format.fractionBits)), bitsOf(subnormal), normal);
        result = hn::IfThenElse(hn::Or(hn::Gt(magnitude, largest), hn::Eq(bits, nanAtSign)), ints(kNanBits), result);
        result = hn::IfThenElse(hn::Eq(magnitude, infinity), ints(kInfinityBits), result);
        return fromBits(hn::Or(result, hn::ShiftLeftSame(sign, 32 - format.bits)));
    }

    NumberFormat format;
    Ints largest, infinity, nanAtSign;
};

/// What the IEEE encoders do first: saturate if asked, and make every NaN the quiet one.
struct Canonical {
    explicit Canonical(const ScalarCast& cast)
        : saturates(cast.rounding.saturate),
          limit(hn::Set(kFloats,
                        saturates ? static_cast<float>(toDouble(decode(largestFinite(cast.to), cast.to))) : 0)) {}

    [[nodiscard]] HWY_INLINE Floats clean(Floats value) const {
        const Floats limited = HWY_UNLIKELY(saturates) ? hn::Min(hn::Max(value, hn::Neg(limit)), limit) : value;
        return hn::IfThenElse(hn::Eq(value, value), limited, fromBits(ints(kNanBits)));
    }

    bool saturates;
    Floats limit;
};

struct ToFloat32 : Canonical {
    using Element = float;
    explicit ToFloat32(const ScalarCast& cast) : Canonical(cast) {}
    [[nodiscard]] HWY_INLINE auto encode(const auto& floats) const { return clean(floats(0)); }
};

struct ToNativeHalf : Canonical {
    using Element = std::uint16_t;
    explicit ToNativeHalf(const ScalarCast& cast) : Canonical(cast) {}
    [[nodiscard]] HWY_INLINE auto encode(const auto& floats) const {
        const auto half = [&](int at) LAYOUTSCOPE_INLINE_LAMBDA {
            return hn::BitCast(hn::Rebind<Element, FloatTag>(),
                               hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), clean(floats(at))));
        };
        return hn::Combine(WideTag<Element>(), half(1), half(0));
    }
};

struct ToBFloat16 : Canonical {
    using Element = std::uint16_t;
    explicit ToBFloat16(const ScalarCast& cast) : Canonical(cast) {}
    [[nodiscard]] HWY_INLINE auto encode(const auto& floats) const {
        const auto rounded = [&](int at) LAYOUTSCOPE_INLINE_LAMBDA {
            const Ints bits = bitsOf(clean(floats(at)));
            const Ints odd = hn::And(hn::ShiftRight<16>(bits), ints(1));
            return hn::BitCast(WideTag<Element>(), hn::Add(hn::Add(bits, ints(0x7FFF)), odd));
        };
        return hn::ConcatOdd(WideTag<Element>(), rounded(1), rounded(0));
    }
};

template <typename T>
struct ToSmallFloat {
    using Element = T;
    explicit ToSmallFloat(const ScalarCast& cast) : shift(23 - cast.to.fractionBits), signShift(32 - cast.to.bits) {
        const NumberFormat format = cast.to;
        const bool clamps = cast.rounding.saturate || format.specials == Specials::None;
        overflow = ints(largestFinite(format) + (clamps ? 0 : 1));
        nan = ints(quietNan(format));
        sign = ints(signBit(format));
        smallestNormal = bitsOf(powerOfTwo(1 - format.bias));
        largest = ints((largestFinite(format) << shift) + ((127 - format.bias) << 23));
        rebias = ints((shift << 23) - ((128 - format.bias) << format.fractionBits));
        unsignedZero = format.specials == Specials::NanAtNegativeZero;
        unsignedCode = ints(format.specials == Specials::NanAtNegativeZero ? 0
                            : format.specials == Specials::NanAtAllOnes    ? quietNan(format)
                                                                           : -1);
    }

    [[nodiscard]] HWY_INLINE auto encode(const auto& floats) const {
        Ints top = bitsOf(hn::Abs(floats(0)));
#pragma GCC unroll 4
        for (int at = 1; at < static_cast<int>(4 / sizeof(T)); ++at) top = hn::Max(top, bitsOf(hn::Abs(floats(at))));
        if (HWY_UNLIKELY(!hn::AllFalse(kInts, hn::Gt(top, largest)))) {
            return packed<T>([&](int at) LAYOUTSCOPE_INLINE_LAMBDA { return anyCode(floats(at)); });
        }
        const auto codes = packed<T>([&](int at) LAYOUTSCOPE_INLINE_LAMBDA {
            return hn::Or(magnitudeCode(hn::Abs(floats(at))), signCode(floats(at)));
        });
        return unsignedZero ? hn::IfThenZeroElse(hn::Eq(codes, hn::Set(WideTag<T>(), 0x80)), codes) : codes;
    }

    /// The code is in the low bits. Adding a number whose last place is the target's step at this size lets the
    /// hardware round, and that number's own low bits supply the exponent field.
    [[nodiscard]] HWY_INLINE Ints magnitudeCode(Floats magnitude) const {
        const Ints exponent = hn::Max(hn::And(bitsOf(magnitude), ints(kInfinityBits)), smallestNormal);
        const Ints addend = hn::Add(hn::Add(exponent, rebias), hn::ShiftRightSame(exponent, shift));
        return bitsOf(hn::Add(magnitude, fromBits(addend)));
    }

    [[nodiscard]] HWY_INLINE Ints signCode(Floats value) const {
        return hn::And(hn::ShiftRightSame(bitsOf(value), signShift), sign);
    }

    /// Also for NaN and for what overflows.
    [[nodiscard]] HWY_INLINE Ints anyCode(Floats value) const {
        const Ints magnitude = bitsOf(hn::Abs(value));
        const Ints rounded = magnitudeCode(fromBits(hn::Min(magnitude, hn::Add(largest, ints(1 << 23)))));
        const Ints code = hn::Min(hn::And(rounded, ints(0xFFFF)), overflow);
        const Ints result = hn::Or(code, hn::IfThenZeroElse(hn::Eq(code, unsignedCode), signCode(value)));
        return hn::IfThenElse(hn::Gt(magnitude, ints(kInfinityBits)), nan, result);
    }

    int shift, signShift;
    bool unsignedZero;
    Ints largest, overflow, nan, sign, smallestNormal, rebias;
    Ints unsignedCode;  ///< The magnitude that never takes a sign.
};

template <typename T>
struct ToInteger {
    using Element = T;
    explicit ToInteger(const ScalarCast& cast)
        : nearest(cast.rounding.nearestInteger), mask(ints(lowBits(cast.to.bits))) {
        const bool isSigned = cast.to.kind == NumberKind::Signed;
        least = hn::Set(kFloats, isSigned ? -static_cast<float>(signBit(cast.to)) : 0.0F);
        most = hn::Set(kFloats, static_cast<float>(isSigned ? signBit(cast.to) - 1 : lowBits(cast.to.bits)));
    }

    [[nodiscard]] HWY_INLINE auto encode(const auto& floats) const {
        return packed<T>([&](int at) LAYOUTSCOPE_INLINE_LAMBDA {
            const Floats value = floats(at);
            const Floats clamped = hn::Min(hn::Max(hn::IfThenElseZero(hn::Eq(value, value), value), least), most);
            return hn::And(hn::ConvertTo(kInts, nearest ? hn::Round(clamped) : clamped),
                           mask);  // It saturates at 2^31.
        });
    }

    bool nearest;
    Ints mask;
    Floats least, most;
};

/// Calls `step` for each `Lanes` elements. A shorter tail goes through a copy, so nothing outside the runs is touched.
template <typename In, typename Out, std::int64_t Lanes, typename Step>
HWY_INLINE void forEachVector(const std::byte* in, std::int64_t count, std::byte* out, bool streaming,
                              Prefetcher& prefetcher, const Step& step) {
    constexpr std::int64_t kLines = (Lanes * sizeof(In) + kLineBytes - 1) / kLineBytes;
    LocalPrefetcher ahead(prefetcher);
    std::int64_t at = 0;
#pragma GCC unroll 2
    for (; at + Lanes <= count; at += Lanes) {
        ahead.fetch(kLines);
        storeVector(step(reinterpret_cast<const In*>(in + at * sizeof(In))), out + at * sizeof(Out), streaming);
    }
    if (at == count) return;
    In tailIn[Lanes] = {};
    std::byte tailOut[Lanes * sizeof(Out)];
    std::memcpy(tailIn, in + at * sizeof(In), (count - at) * sizeof(In));
    storeVector(step(tailIn), tailOut);
    std::memcpy(out + at * sizeof(Out), tailOut, (count - at) * sizeof(Out));
}

template <typename Decoder, typename Encoder>
void castThroughFloat32(const ScalarCast& cast, const std::byte* in, std::int64_t count, std::byte* out, bool streaming,
                        Prefetcher& ahead) {
    using In = typename Decoder::Element;
    using Out = typename Encoder::Element;
    const Decoder decoder(cast);
    const Encoder encoder(cast);
    forEachVector<In, Out, kWideBytes / sizeof(Out)>(
        in, count, out, streaming, ahead, [&](const In* from) LAYOUTSCOPE_INLINE_LAMBDA {
            return encoder.encode([&](int at) LAYOUTSCOPE_INLINE_LAMBDA { return decoder.load(from + at * kLanes); });
        });
}

bool isSmallFloat(NumberFormat format) {
    return format.kind == NumberKind::Float && format.bits <= 8 && format.specials != Specials::ExponentOnly;
}

bool isInteger(NumberFormat format) {
    return format.kind == NumberKind::Signed || format.kind == NumberKind::Unsigned;
}

template <typename Decoder>
CastKernel withEncoder(NumberFormat to) {
    using ToHalf = std::conditional_t<kNativeHalf, ToNativeHalf, ToSmallFloat<std::uint16_t> >;
    if (to == formatOf(DType::Float32)) return castThroughFloat32<Decoder, ToFloat32>;
    if (to == formatOf(DType::Float16)) return castThroughFloat32<Decoder, ToHalf>;
    if (to == formatOf(DType::BFloat16)) return castThroughFloat32<Decoder, ToBFloat16>;
    if (to == formatOf(DType::Int32)) return castThroughFloat32<Decoder, ToInteger<std::uint32_t> >;
    if (isSmallFloat(to)) return castThroughFloat32<Decoder, ToSmallFloat<std::uint8_t> >;
    if (isInteger(to) && to.bits <= 8) return castThroughFloat32<Decoder, ToInteger<std::uint8_t> >;
    if (isInteger(to) && to.bits == 16) return castThroughFloat32<Decoder, ToInteger<std::uint16_t> >;
    return nullptr;
}

#if HWY_HAVE_FLOAT64

using DoubleTag = WideTag<double>;

/// Cuts `value` to a few more bits than the target has, and sets the last of them if anything was lost.
HWY_INLINE hn::Vec<DoubleTag> roundToOdd(hn::Vec<DoubleTag> value, int droppedBits) {
    const hn::RebindToUnsigned<DoubleTag> tag;
    const auto dropped = hn::Set(tag, lowBits(droppedBits));
    const auto bits = hn::BitCast(tag, value);
    return hn::BitCast(DoubleTag(), hn::AndNot(dropped, hn::Or(bits, hn::Add(hn::And(bits, dropped), dropped))));
}

template <typename In, typename Out>
void castThroughFloat64(const ScalarCast& cast, const std::byte* in, std::int64_t count, std::byte* out, bool streaming,
                        Prefetcher& ahead) {
    const DoubleTag tag;
    const bool final = cast.to.bits == 8 * sizeof(Out);
    const int droppedBits = 53 - 2 - (cast.to.kind == NumberKind::Float ? cast.to.fractionBits + 1 : cast.to.bits);
    const auto limit = hn::Set(tag, final && cast.rounding.saturate ? double{std::numeric_limits<Out>::max()}
                                                                    : std::numeric_limits<double>::infinity());
    const auto nan = hn::Set(tag, std::bit_cast<double>(quietNan(doubleFormat())));
    const auto scale = hn::Set(tag, cast.scale);
    const auto bias = hn::Set(tag, cast.bias);
    const bool rescales = cast.rescales;
    forEachVector<In, Out, hn::MaxLanes(tag)>(
        in, count, out, streaming && sizeof(Out) * hn::MaxLanes(tag) >= 16, ahead, [&](const In* from) HWY_ATTR {
            hn::Vec<DoubleTag> value;
            if constexpr (std::is_same_v<In, double>) {
                value = hn::LoadU(tag, from);
            } else {
                value = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<In, DoubleTag>(), from));
            }
            if (rescales) value = hn::Add(hn::Mul(value, scale), bias);
            value = hn::IfThenElse(hn::Eq(value, value), hn::Min(hn::Max(value, hn::Neg(limit)), limit), nan);
            if constexpr (std::is_same_v<Out, double>) {
                return value;
            } else {
                return hn::DemoteTo(hn::Rebind<float, DoubleTag>(), final ? value : roundToOdd(value, droppedBits));
            }
        });
}

template <typename In>
CastKernel withFloat64Output(NumberFormat to) {
    if (to == formatOf(DType::Float64)) return castThroughFloat64<In, double>;
    const bool reachable = to == formatOf(DType::Float32) || (to.bits <= 16 && withEncoder<FromFloat32>(to) != nullptr);
    return reachable ? castThroughFloat64<In, float> : nullptr;
}

#endif

}  // namespace

CastKernel targetFloat32Kernel(const ScalarCast& cast) {
    using FromHalf = std::conditional_t<kNativeHalf, FromNativeHalf, FromSmallFloat<std::uint16_t> >;
    if (cast.from == formatOf(DType::Float32)) return withEncoder<FromFloat32>(cast.to);
    if (cast.from == formatOf(DType::Float16)) return withEncoder<FromHalf>(cast.to);
    if (cast.from == formatOf(DType::BFloat16)) return withEncoder<FromBFloat16>(cast.to);
    if (cast.from == formatOf(DType::Bool)) return withEncoder<FromBool>(cast.to);
    if (cast.from == formatOf(DType::UInt8)) return withEncoder<FromInteger<std::uint8_t> >(cast.to);
    if (cast.from == formatOf(DType::Int8)) return withEncoder<FromInteger<std::int8_t> >(cast.to);
    if (cast.from == formatOf(DType::UInt16)) return withEncoder<FromInteger<std::uint16_t> >(cast.to);
    if (cast.from == formatOf(DType::Int16)) return withEncoder<FromInteger<std::int16_t> >(cast.to);
    if (isInteger(cast.from) && cast.from.bits == 4) return withEncoder<FromNibble>(cast.to);
    return isSmallFloat(cast.from) ? withEncoder<FromSmallFloat<std::uint8_t> >(cast.to) : nullptr;
}

CastKernel targetFloat64Kernel([[maybe_unused]] const ScalarCast& cast) {
#if HWY_HAVE_FLOAT64
    if (cast.from == formatOf(DType::Float32)) return withFloat64Output<float>(cast.to);
    if (cast.from == formatOf(DType::Float64)) return withFloat64Output<double>(cast.to);
    if (cast.from == formatOf(DType::Int32)) return withFloat64Output<std::int32_t>(cast.to);
#endif
    return nullptr;
}

#endif

}  // namespace layoutscope::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layoutscope::cpu {

HWY_EXPORT(targetFloat32Kernel);
HWY_EXPORT(targetFloat64Kernel);

CastKernel float32Kernel(const ScalarCast& cast) {
    return HWY_DYNAMIC_DISPATCH(targetFloat32Kernel)(cast);
}

CastKernel float64Kernel(const ScalarCast& cast) {
    return HWY_DYNAMIC_DISPATCH(targetFloat64Kernel)(cast);
}

}  // namespace layoutscope::cpu
#endif
