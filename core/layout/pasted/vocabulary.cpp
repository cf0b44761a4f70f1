#include "core/layout/pasted/vocabulary.h"

#include <array>
#include <bit>
#include <charconv>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {

void checkPastedSize(std::string_view text) {
    if (text.size() <= kMaxPastedBytes) return;
    throw LayoutError(fmt::format("pasted text may have {} bytes", withThousands(kMaxPastedBytes)),
                      {kMaxPastedBytes, 1});
}

std::optional<DType> compilerDType(std::string_view name) {
    using enum DType;
    // clang-format off
    constexpr auto kNames = std::to_array<std::pair<std::string_view, DType>>({
        {"pred", Bool}, {"i1", Bool}, {"s4", Int4}, {"s8", Int8}, {"s16", Int16}, {"s32", Int32}, {"s64", Int64},
        {"i4", Int4}, {"i8", Int8}, {"i16", Int16}, {"i32", Int32}, {"i64", Int64},
        {"u4", UInt4}, {"u8", UInt8}, {"u16", UInt16}, {"u32", UInt32}, {"u64", UInt64},
        {"ui4", UInt4}, {"ui8", UInt8}, {"ui16", UInt16}, {"ui32", UInt32}, {"ui64", UInt64},
        {"f16", Float16}, {"bf16", BFloat16}, {"f32", Float32}, {"tf32", Float32}, {"f64", Float64},
        {"f8e4m3fn", Float8E4M3Fn}, {"f8e5m2", Float8E5M2}, {"f8e4m3fnuz", Float8E4M3Fnuz},
        {"f8e5m2fnuz", Float8E5M2Fnuz}, {"f8e8m0fnu", Float8E8M0Fnu}, {"f4e2m1fn", Float4E2M1Fn}});
    // clang-format on
    for (const auto& [spelling, dtype] : kNames) {
        if (equalsIgnoringCase(spelling, name)) return dtype;
    }
    return std::nullopt;
}

int compilerTypeBits(std::string_view name) {
    if (const std::optional<DType> dtype = compilerDType(name)) return bitsOf(*dtype);
    while (!name.empty() && isLetter(name.front())) name.remove_prefix(1);
    int bits = 0;
    std::from_chars(name.data(), name.data() + name.size(), bits);
    return isPowerOfTwo(bits) && bits <= 128 ? bits : 0;
}

void checkStatedShape(const Shape& stated, const Shape& tensor) {
    if (stated != tensor) fail("it is for the shape {}, but the tensor is {}", shapeText(stated), shapeText(tensor));
}

void noteOtherWidth(int statedBits, DType dtype, std::vector<std::string>& notes) {
    if (statedBits == 0 || statedBits == bitsOf(dtype)) return;
    notes.push_back(fmt::format("the layout is for {}-bit elements; each {} element takes the slot of one of those",
                                statedBits, nameOf(dtype)));
}

std::string pieceName(const std::string& axis, std::size_t piece) {
    return fmt::format("{}{}{}", axis, isDigit(axis.back()) ? "_" : "", piece);
}

bool isPowerOfTwo(std::int64_t value) {
    return value > 0 && std::has_single_bit(static_cast<std::uint64_t>(value));
}

int log2Of(std::int64_t value) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value))) - 1;
}

}  // namespace layoutscope
