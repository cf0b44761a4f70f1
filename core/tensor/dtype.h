#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/tensor/number_format.h"

namespace layoutscope {

enum class DType : std::uint8_t {
    Bool,
    Int4,
    UInt4,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Float16,
    BFloat16,
    Float32,
    Float64,
    Float8E4M3Fn,
    Float8E5M2,
    Float8E4M3Fnuz,
    Float8E5M2Fnuz,
    Float8E8M0Fnu,
    Float4E2M1Fn,
};

struct DTypeInfo {
    DType dtype;
    std::string_view name;  ///< As NumPy or ml_dtypes spells it.
    NumberFormat format;
};

/// In the order of the enum.
inline constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::Bool, "bool", {NumberKind::Bool, 8}},
    {DType::Int4, "int4", {NumberKind::Signed, 4}},
    {DType::UInt4, "uint4", {NumberKind::Unsigned, 4}},
    {DType::Int8, "int8", {NumberKind::Signed, 8}},
    {DType::UInt8, "uint8", {NumberKind::Unsigned, 8}},
    {DType::Int16, "int16", {NumberKind::Signed, 16}},
    {DType::UInt16, "uint16", {NumberKind::Unsigned, 16}},
    {DType::Int32, "int32", {NumberKind::Signed, 32}},
    {DType::UInt32, "uint32", {NumberKind::Unsigned, 32}},
    {DType::Int64, "int64", {NumberKind::Signed, 64}},
    {DType::UInt64, "uint64", {NumberKind::Unsigned, 64}},
    {DType::Float16, "float16", {NumberKind::Float, 16, 10, Specials::Ieee, 15}},
    {DType::BFloat16, "bfloat16", {NumberKind::Float, 16, 7, Specials::Ieee, 127}},
    {DType::Float32, "float32", {NumberKind::Float, 32, 23, Specials::Ieee, 127}},
    {DType::Float64, "float64", {NumberKind::Float, 64, 52, Specials::Ieee, 1023}},
    {DType::Float8E4M3Fn, "float8_e4m3fn", {NumberKind::Float, 8, 3, Specials::NanAtAllOnes, 7}},
    {DType::Float8E5M2, "float8_e5m2", {NumberKind::Float, 8, 2, Specials::Ieee, 15}},
    {DType::Float8E4M3Fnuz, "float8_e4m3fnuz", {NumberKind::Float, 8, 3, Specials::NanAtNegativeZero, 8}},
    {DType::Float8E5M2Fnuz, "float8_e5m2fnuz", {NumberKind::Float, 8, 2, Specials::NanAtNegativeZero, 16}},
    {DType::Float8E8M0Fnu, "float8_e8m0fnu", {NumberKind::Float, 8, 0, Specials::ExponentOnly, 127}},
    {DType::Float4E2M1Fn, "float4_e2m1fn", {NumberKind::Float, 4, 1, Specials::None, 1}},
});

[[nodiscard]] constexpr std::string_view nameOf(DType dtype) {
    return kDTypes[static_cast<std::size_t>(dtype)].name;
}
[[nodiscard]] constexpr NumberFormat formatOf(DType dtype) {
    return kDTypes[static_cast<std::size_t>(dtype)].format;
}
[[nodiscard]] constexpr int bitsOf(DType dtype) {
    return formatOf(dtype).bits;
}
[[nodiscard]] constexpr bool isFloat(DType dtype) {
    return formatOf(dtype).kind == NumberKind::Float;
}
/// Bytes of one element on its own: 1 for the 4-bit types.
[[nodiscard]] constexpr int unpackedBytesOf(DType dtype) {
    return (bitsOf(dtype) + 7) / 8;
}
/// Bytes of `count` elements, with 4-bit types two to a byte. @pre count <= kMaxSize.
[[nodiscard]] constexpr std::int64_t bytesFor(DType dtype, std::int64_t count) {
    return (count * bitsOf(dtype) + 7) / 8;
}

/// The element's value; 64-bit integers round to nearest.
[[nodiscard]] double valueOf(std::uint64_t bits, DType dtype);
/// The element's value as text: integers exactly, floats with the fewest digits that identify them as a float32
/// (or a float64).
[[nodiscard]] std::string valueText(std::uint64_t bits, DType dtype);
/// The most negative finite value (the smallest, for a type with no sign).
[[nodiscard]] std::uint64_t lowestBits(DType dtype);
/// The largest finite value.
[[nodiscard]] std::uint64_t highestBits(DType dtype);

}  // namespace layoutscope
