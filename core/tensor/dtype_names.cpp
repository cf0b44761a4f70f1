#include "core/tensor/dtype_names.h"

#include <algorithm>
#include <vector>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

using enum DType;

struct Spelling {
    DType dtype;
    std::string_view name;
    int code = -1;
};

/// A dtype's first spelling is the one that is shown; the others are only read.
struct Vocabulary {
    std::string_view prefix;
    std::vector<Spelling> spellings;
};

const Vocabulary& vocabularyOf(Framework framework) {
    // clang-format off
    static const std::array<Vocabulary, kFrameworks.size()> vocabularies{{
        {"", {  // safetensors
            {Bool, "BOOL"}, {Int8, "I8"}, {UInt8, "U8"}, {Int16, "I16"}, {UInt16, "U16"}, {Int32, "I32"},
            {UInt32, "U32"}, {Int64, "I64"}, {UInt64, "U64"}, {Float16, "F16"}, {BFloat16, "BF16"}, {Float32, "F32"},
            {Float64, "F64"}, {Float8E4M3Fn, "F8_E4M3"}, {Float8E5M2, "F8_E5M2"}, {Float8E4M3Fnuz, "F8_E4M3FNUZ"},
            {Float8E5M2Fnuz, "F8_E5M2FNUZ"}, {Float8E8M0Fnu, "F8_E8M0"}, {Float4E2M1Fn, "F4"}}},
        {"torch.", {
            {Bool, "bool", 11}, {Int4, "int4", 40}, {UInt4, "uint4", 33}, {Int8, "int8", 1}, {UInt8, "uint8", 0},
            {Int16, "int16", 2}, {UInt16, "uint16", 27}, {Int32, "int32", 3}, {UInt32, "uint32", 28},
            {Int64, "int64", 4}, {UInt64, "uint64", 29}, {Float16, "float16", 5}, {BFloat16, "bfloat16", 15},
            {Float32, "float32", 6}, {Float64, "float64", 7}, {Float8E4M3Fn, "float8_e4m3fn", 24},
            {Float8E5M2, "float8_e5m2", 23}, {Float8E4M3Fnuz, "float8_e4m3fnuz", 26},
            {Float8E5M2Fnuz, "float8_e5m2fnuz", 25}, {Float8E8M0Fnu, "float8_e8m0fnu", 44},
            {Float4E2M1Fn, "float4_e2m1fn_x2", 45}, {Int8, "Char"}, {UInt8, "Byte"}, {Int16, "Short"}, {Int32, "Int"},
            {Int64, "Long"}, {Float16, "Half"}, {Float32, "Float"}, {Float64, "Double"}}},
        {"", {  // ONNX
            {Bool, "BOOL", 9}, {Int4, "INT4", 22}, {UInt4, "UINT4", 21}, {Int8, "INT8", 3}, {UInt8, "UINT8", 2},
            {Int16, "INT16", 5}, {UInt16, "UINT16", 4}, {Int32, "INT32", 6}, {UInt32, "UINT32", 12},
            {Int64, "INT64", 7}, {UInt64, "UINT64", 13}, {Float16, "FLOAT16", 10}, {BFloat16, "BFLOAT16", 16},
            {Float32, "FLOAT", 1}, {Float64, "DOUBLE", 11}, {Float8E4M3Fn, "FLOAT8E4M3FN", 17},
            {Float8E5M2, "FLOAT8E5M2", 19}, {Float8E4M3Fnuz, "FLOAT8E4M3FNUZ", 18},
            {Float8E5M2Fnuz, "FLOAT8E5M2FNUZ", 20}, {Float8E8M0Fnu, "FLOAT8E8M0", 24},
            {Float4E2M1Fn, "FLOAT4E2M1", 23}}},
        {"", {  // Caffe2
            {Bool, "BOOL", 5}, {Int8, "INT8", 7}, {UInt8, "UINT8", 6}, {Int16, "INT16", 9}, {UInt16, "UINT16", 8},
            {Int32, "INT32", 2}, {Int64, "INT64", 10}, {Float16, "FLOAT16", 12}, {Float32, "FLOAT", 1},
            {Float64, "DOUBLE", 13}, {UInt8, "BYTE", 3}}},
        {"k", {  // NNVM and MXNet
            {Bool, "Bool", 7}, {Int8, "Int8", 5}, {UInt8, "Uint8", 3}, {Int16, "Int16", 8}, {UInt16, "Uint16", 9},
            {Int32, "Int32", 4}, {UInt32, "Uint32", 10}, {Int64, "Int64", 6}, {UInt64, "Uint64", 11},
            {Float16, "Float16", 2}, {BFloat16, "Bfloat16", 12}, {Float32, "Float32", 0}, {Float64, "Float64", 1}}},
        {"kDL", {
            {Bool, "Bool,8", 6}, {Int4, "Int,4", 0}, {UInt4, "UInt,4", 1}, {Int8, "Int,8", 0}, {UInt8, "UInt,8", 1},
            {Int16, "Int,16", 0}, {UInt16, "UInt,16", 1}, {Int32, "Int,32", 0}, {UInt32, "UInt,32", 1},
            {Int64, "Int,64", 0}, {UInt64, "UInt,64", 1}, {Float16, "Float,16", 2}, {BFloat16, "Bfloat,16", 4},
            {Float32, "Float,32", 2}, {Float64, "Float,64", 2}, {Float8E4M3Fn, "Float8_e4m3fn", 10},
            {Float8E5M2, "Float8_e5m2", 12}, {Float8E4M3Fnuz, "Float8_e4m3fnuz", 11},
            {Float8E5M2Fnuz, "Float8_e5m2fnuz", 13}, {Float8E8M0Fnu, "Float8_e8m0fnu", 14},
            {Float4E2M1Fn, "Float4_e2m1fn", 17}, {Bool, "Bool"}, {BFloat16, "Bfloat"}}},
        {"kNumberType", {
            {Bool, "Bool", 30}, {Int4, "Int4", 53}, {Int8, "Int8", 32}, {UInt8, "UInt8", 37}, {Int16, "Int16", 33},
            {UInt16, "UInt16", 38}, {Int32, "Int32", 34}, {UInt32, "UInt32", 39}, {Int64, "Int64", 35},
            {UInt64, "UInt64", 40}, {Float16, "Float16", 42}, {BFloat16, "BFloat16", 45}, {Float32, "Float32", 43},
            {Float64, "Float64", 44}, {Float8E4M3Fn, "Float8E4M3FN", 46}, {Float8E5M2, "Float8E5M2", 47},
            {Float8E8M0Fnu, "Float8E8M0FNU", 66}, {Int4, "Int4", 50}, {Int32, "Int", 31}, {UInt32, "UInt", 36},
            {Float32, "Float", 41}}},
        {"DT_", {  // CANN dumps
            {Bool, "BOOL", 11}, {Int8, "INT8", 3}, {UInt8, "UINT8", 4}, {Int16, "INT16", 5}, {UInt16, "UINT16", 6},
            {Int32, "INT32", 7}, {UInt32, "UINT32", 9}, {Int64, "INT64", 8}, {UInt64, "UINT64", 10},
            {Float16, "FLOAT16", 2}, {BFloat16, "BF16", 27}, {Float32, "FLOAT", 1}, {Float64, "DOUBLE", 12},
            {Float8E4M3Fn, "FLOAT8_E4M3FN", 35}, {Float8E5M2, "FLOAT8_E5M2", 34}, {Float8E8M0Fnu, "FLOAT8_E8M0", 36},
            {Float4E2M1Fn, "FLOAT4_E2M1", 39}, {Int8, "QINT8", 18}, {Int16, "QINT16", 19}, {Int32, "QINT32", 20},
            {UInt8, "QUINT8", 21}, {UInt16, "QUINT16", 22}}},
        {"CUDNN_DATA_", {
            {Bool, "BOOLEAN", 11}, {Int4, "INT4", 17}, {UInt4, "UINT4", 18}, {Int8, "INT8", 3}, {UInt8, "UINT8", 6},
            {Int32, "INT32", 4}, {UInt32, "UINT32", 19}, {Int64, "INT64", 10}, {Float16, "HALF", 2},
            {BFloat16, "BFLOAT16", 9}, {Float32, "FLOAT", 0}, {Float64, "DOUBLE", 1}, {Float8E4M3Fn, "FP8_E4M3", 12},
            {Float8E5M2, "FP8_E5M2", 13}, {Float8E8M0Fnu, "FP8_E8M0", 15}, {Float4E2M1Fn, "FP4_E2M1", 16}}},
        {"CUDA_R_", {
            {Int4, "4I", 16}, {UInt4, "4U", 18}, {Int8, "8I", 3}, {UInt8, "8U", 8}, {Int16, "16I", 20},
            {UInt16, "16U", 22}, {Int32, "32I", 10}, {UInt32, "32U", 12}, {Int64, "64I", 24}, {UInt64, "64U", 26},
            {Float16, "16F", 2}, {BFloat16, "16BF", 14}, {Float32, "32F", 0}, {Float64, "64F", 1},
            {Float8E4M3Fn, "8F_E4M3", 28}, {Float8E5M2, "8F_E5M2", 29}, {Float8E8M0Fnu, "8F_UE8M0", 30},
            {Float4E2M1Fn, "4F_E2M1", 33}}},
        {"", {  // MegEngine
            {Bool, "Bool", 12}, {Int4, "IntB4", 7}, {UInt4, "UintB4", 10}, {Int8, "Int8", 2}, {UInt8, "Uint8", 1},
            {Int16, "Int16", 3}, {UInt16, "Uint16", 13}, {Int32, "Int32", 4}, {Float16, "Float16", 9},
            {BFloat16, "BFloat16", 11}, {Float32, "Float32", 0}, {UInt8, "Byte", 8}, {UInt8, "Quantized8Asymm", 100000},
            {Int32, "QuantizedS32", 100001}, {Int8, "QuantizedS8", 100002}, {UInt4, "Quantized4Asymm", 100003},
            {Int4, "QuantizedS4", 100004}, {Int16, "QuantizedS16", 100005}}},
    }};
    // clang-format on
    return vocabularies[static_cast<std::size_t>(framework)];
}

// clang-format off
constexpr auto kNicknames = std::to_array<Spelling>({
    {Float16, "fp16"}, {Float16, "__half"}, {Float32, "fp32"}, {Float32, "single"}, {Float64, "fp64"}, {Int4, "s4"},
    {Int8, "s8"}, {Int16, "s16"}, {Int32, "s32"}, {Int64, "s64"}, {Bool, "bool_"}, {UInt8, "uchar"},
    {BFloat16, "__nv_bfloat16"}, {Float8E4M3Fn, "e4m3"}, {Float8E4M3Fn, "e4m3fn"}, {Float8E5M2, "e5m2"},
    {Float8E4M3Fnuz, "e4m3fnuz"}, {Float8E5M2Fnuz, "e5m2fnuz"}, {Float8E8M0Fnu, "e8m0"}, {Float4E2M1Fn, "e2m1"},
    {Float4E2M1Fn, "fp4"}, {Bool, "|b1"}, {Int8, "|i1"}, {UInt8, "|u1"}, {Int16, "<i2"}, {UInt16, "<u2"},
    {Int32, "<i4"}, {UInt32, "<u4"}, {Int64, "<i8"}, {UInt64, "<u8"}, {Float16, "<f2"}, {Float32, "<f4"},
    {Float64, "<f8"}});

constexpr auto kAmbiguousNames = std::to_array<std::array<std::string_view, 2>>({
    {"f4", "float32 (NumPy) or float4_e2m1fn (safetensors' F4)"}, {"f8", "float64 (NumPy) or an 8-bit float"},
    {"i4", "int32 (NumPy) or int4"}, {"u4", "uint32 (NumPy) or uint4"},
    {"fp8", "float8_e4m3fn or float8_e5m2"}, {"float8", "float8_e4m3fn or float8_e5m2"}});
// clang-format on

std::optional<DType> fromAnyName(std::string_view name) {
    for (const DTypeInfo& info : kDTypes) {
        if (equalsIgnoringCase(name, info.name)) return info.dtype;
    }
    for (const Spelling& nickname : kNicknames) {
        if (equalsIgnoringCase(name, nickname.name)) return nickname.dtype;
    }
    for (const FrameworkInfo& info : kFrameworks) {
        if (const auto dtype = dtypeFromName(info.framework, name)) return dtype;
    }
    return std::nullopt;
}

Framework frameworkCalled(std::string_view key) {
    if (equalsIgnoringCase(key, "mxnet")) return Framework::Nnvm;
    std::vector<std::string> keys;
    for (const FrameworkInfo& info : kFrameworks) {
        if (equalsIgnoringCase(key, info.key) || equalsIgnoringCase(key, info.title)) return info.framework;
        keys.emplace_back(info.key);
    }
    fail("unknown framework '{}' before a dtype's code; there are {}", key, join(keys, ", "));
}

DType fromQualified(std::string_view key, std::string_view text) {
    const Framework framework = frameworkCalled(key);
    std::optional<DType> dtype = dtypeFromName(framework, text);
    const std::vector<std::string_view> numbers = split(text, text.find(':') == std::string_view::npos ? ',' : ':');
    const std::optional<std::int64_t> code = parseInteger(numbers.front());
    if (code && framework == Framework::DlPack) {
        const std::optional<std::int64_t> bits = numbers.size() == 2 ? parseInteger(numbers[1]) : std::nullopt;
        if (!bits) fail("a DLPack type is a code and a number of bits, as in dlpack:2,16");
        dtype = dtypeFromDlPack(static_cast<int>(std::clamp<std::int64_t>(*code, -1, 256)),
                                static_cast<int>(std::clamp<std::int64_t>(*bits, -1, 256)));
    } else if (code && numbers.size() == 1) {
        dtype = dtypeFromCode(framework, *code);
    }
    if (!dtype) fail("{} has no supported dtype '{}'", kFrameworks[static_cast<std::size_t>(framework)].title, text);
    return *dtype;
}

}  // namespace

std::optional<FrameworkDType> dtypeIn(Framework framework, DType dtype) {
    const Vocabulary& vocabulary = vocabularyOf(framework);
    const auto spelling = std::ranges::find(vocabulary.spellings, dtype, &Spelling::dtype);
    if (spelling == vocabulary.spellings.end()) return std::nullopt;
    std::string code = spelling->code < 0 ? "" : std::to_string(spelling->code);
    if (framework == Framework::DlPack) code += fmt::format(",{}", bitsOf(dtype));
    return FrameworkDType{fmt::format("{}{}", vocabulary.prefix, spelling->name), code};
}

std::optional<DType> dtypeFromCode(Framework framework, std::int64_t code) {
    if (code < 0 || framework == Framework::DlPack) return std::nullopt;
    for (const Spelling& spelling : vocabularyOf(framework).spellings) {
        if (spelling.code == code) return spelling.dtype;
    }
    return std::nullopt;
}

std::optional<DType> dtypeFromName(Framework framework, std::string_view name) {
    const Vocabulary& vocabulary = vocabularyOf(framework);
    if (equalsIgnoringCase(name.substr(0, vocabulary.prefix.size()), vocabulary.prefix)) {
        name.remove_prefix(vocabulary.prefix.size());
    }
    for (const Spelling& spelling : vocabulary.spellings) {
        if (equalsIgnoringCase(name, spelling.name)) return spelling.dtype;
    }
    return std::nullopt;
}

std::optional<DType> dtypeFromDlPack(int code, int bits) {
    if (code == 1 && bits == 1) return Bool;  // TVM 0.8 and earlier; it still takes a byte.
    for (const Spelling& spelling : vocabularyOf(Framework::DlPack).spellings) {
        if (code >= 0 && spelling.code == code && bitsOf(spelling.dtype) == bits) return spelling.dtype;
    }
    return std::nullopt;
}

DType parseDType(std::string_view text) {
    text = trim(text);
    if (text.size() > 2 && (text.front() == '\'' || text.front() == '"') && text.back() == text.front()) {
        text = text.substr(1, text.size() - 2);
    }
    std::string_view name = text;
    if (const std::size_t scope = name.rfind("::"); scope != std::string_view::npos) name.remove_prefix(scope + 2);
    if (const std::size_t colon = name.find(':'); colon != std::string_view::npos) {
        return fromQualified(trim(name.substr(0, colon)), trim(name.substr(colon + 1)));
    }
    name.remove_prefix(name.rfind('.') + 1);  // np., torch., onnx.TensorProto.
    if (name.ends_with("_t")) name.remove_suffix(2);
    for (const auto& [ambiguous, meanings] : kAmbiguousNames) {
        if (name != "F4" && equalsIgnoringCase(name, ambiguous)) {
            fail("the dtype '{}' could be {}; write the one you mean", text, meanings);
        }
    }
    if (const auto dtype = fromAnyName(name)) return *dtype;
    if (parseInteger(text)) fail("the dtype code {0} needs its framework, as in onnx:{0} or nnvm:{0}", text);

    std::vector<std::string> names;
    names.reserve(kDTypes.size());
    for (const DTypeInfo& info : kDTypes) names.emplace_back(info.name);
    const std::string closest = closestSpelling(name, names);
    if (!closest.empty()) fail("unknown dtype '{}'; did you mean {}?", text, closest);
    fail("unknown dtype '{}'; there are {}", text, join(names, ", "));
}

}  // namespace layoutscope
