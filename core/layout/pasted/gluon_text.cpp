#include "core/layout/pasted/gluon_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/layout/pasted/surroundings.h"

namespace layoutscope {
namespace {

using GluonValue = TritonEncoding::Value;

struct GluonClass {
    std::string_view name;
    std::string_view encoding;
    std::string_view parameters;  ///< In the order of the call. Empty for a function that chooses a layout.
    std::size_t required;         ///< So many of them have no default.
};

constexpr auto kGluonClasses = std::to_array<GluonClass>({
    {"BlockedLayout", "blocked", "size_per_thread threads_per_warp warps_per_cta order cga_layout", 4},
    {"SliceLayout", "slice", "dim parent", 2},
    {"DistributedLinearLayout", "linear", "reg_bases lane_bases warp_bases block_bases shape", 3},
    {"DotOperandLayout", "dot_op", "operand_index parent k_width", 3},
    {"NVMMADistributedLayout", "nvidia_mma", "version warps_per_cta instr_shape cga_layout", 3},
    {"AMDMFMALayout", "amd_mfma",
     "version instr_shape transposed warps_per_cta element_bitwidth tiles_per_warp cga_layout", 4},
    {"AMDWMMALayout", "amd_wmma", "version transposed warp_bases reg_bases instr_shape cga_layout rank", 2},
    {"SwizzledSharedLayout", "swizzled_shared", "vec per_phase max_phase order cga_layout", 4},
    {"NVMMASharedLayout", "nvmma_shared", "swizzle_byte_width element_bitwidth rank transposed fp4_padded cga_layout",
     2},
    {"NVMMASharedLayout.get_default_for", "nvmma_shared", "", 0},
    {"SharedLinearLayout", "shared_linear", "offset_bases block_bases alignment", 1},
    {"PaddedSharedLayout", "padded_shared", "interval_padding_pairs offset_bases cga_layout shape", 4},
    {"PaddedSharedLayout.with_identity_for", "padded_shared", "interval_padding_pairs shape order cga_layout", 3},
});

const GluonClass* findGluonClass(std::string_view name) {
    const auto* found = std::ranges::find_if(kGluonClasses, [&](const GluonClass& each) {
        return name == each.name || (name.ends_with(each.name) && name[name.size() - each.name.size() - 1] == '.');
    });
    return found == kGluonClasses.end() ? nullptr : found;
}

/// The encoding's name for a parameter.
std::string_view fieldOfParameter(std::string_view parameter, std::string_view encoding) {
    // clang-format off
    constexpr auto kFields = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"size_per_thread", "sizePerThread"}, {"threads_per_warp", "threadsPerWarp"}, {"warps_per_cta", "warpsPerCTA"},
        {"reg_bases", "register"}, {"lane_bases", "lane"}, {"warp_bases", "warp"}, {"block_bases", "block"},
        {"offset_bases", "offset"}, {"operand_index", "opIdx"}, {"k_width", "kWidth"}, {"instr_shape", "instrShape"},
        {"element_bitwidth", "elementBitWidth"}, {"tiles_per_warp", "tilesPerWarp"}, {"per_phase", "perPhase"},
        {"max_phase", "maxPhase"}, {"swizzle_byte_width", "swizzlingByteWidth"}, {"fp4_padded", "fp4Padded"},
        {"interval_padding_pairs", "padding"}, {"cga_layout", "CGALayout"}, {"ctas_per_cga", "CTAsPerCGA"},
        {"cta_split_num", "CTASplitNum"}, {"cta_order", "CTAOrder"}});
    // clang-format on
    if (parameter == "transposed" && encoding.starts_with("amd_")) return "isTransposed";
    if (parameter == "version" && encoding == "nvidia_mma") return "versionMajor";
    for (const auto& [name, field] : kFields) {
        if (name == parameter) return field;
    }
    return parameter;
}

std::optional<DType> gluonDType(std::string_view name) {
    using enum DType;
    // clang-format off
    constexpr auto kNames = std::to_array<std::pair<std::string_view, DType>>({
        {"int1", Bool}, {"int8", Int8}, {"int16", Int16}, {"int32", Int32}, {"int64", Int64},
        {"uint8", UInt8}, {"uint16", UInt16}, {"uint32", UInt32}, {"uint64", UInt64},
        {"fp16", Float16}, {"bf16", BFloat16}, {"fp32", Float32}, {"fp64", Float64},
        {"fp8e4nv", Float8E4M3Fn}, {"fp8e5", Float8E5M2}, {"fp8e4b8", Float8E4M3Fnuz}, {"fp8e5b16", Float8E5M2Fnuz}});
    // clang-format on
    const auto* found = std::ranges::find(kNames, name, &std::pair<std::string_view, DType>::first);
    return found == kNames.end() ? std::nullopt : std::optional(found->second);
}

class GluonReader {
public:
    explicit GluonReader(TextScanner& scanner) : m_in(scanner) {}

    TritonEncoding layout(int depth) {
        const std::size_t begin = m_in.skipSpace();
        const std::string_view name = m_in.word("_.");
        TritonEncoding result{.name = name, .where = m_in.since(begin)};
        if (name.empty()) m_in.expected("a number, a list or a layout");
        const GluonClass* called = findGluonClass(name);
        if (called == nullptr) return result;
        if (called->parameters.empty())
            throw LayoutError("this chooses a layout; print the result, and paste that", result.where);
        result.name = called->encoding;
        const std::vector<std::string_view> parameters = split(called->parameters, ' ');
        std::size_t position = 0;
        m_in.require("(");
        items(")", [&] { argument(result, position < parameters.size() ? parameters[position++] : "", depth); });
        for (std::size_t at = 0; at < called->required; ++at) {
            if (!result.has(fieldOfParameter(parameters[at], result.name)))
                throw LayoutError(fmt::format("{} needs {}", called->name, parameters[at]), result.where);
        }
        return result;
    }

    TritonType type() {
        TritonEncoding parts;
        const auto shape = [&](std::string_view key) {
            parts.fields[key] = value(1);
            return parts.list(key);
        };
        TritonType result;
        const bool isTensor = m_in.sees("[");
        if (isTensor) {
            result.stated.shape = shape("shape");
            m_in.require(",");
        }
        result.stated.dtype = gluonDType(m_in.word());
        m_in.require(",");
        if (!isTensor) {
            result.stated.shape = shape("shape");
            m_in.require(",");
        }
        layout(0);
        if (m_in.take(",")) {
            result.allocated = shape("allocated");
            result.allocatedWhere = parts.field("allocated").where;
        }
        m_in.require(">");
        return result;
    }

private:
    /// Up to and past `closer`. A comma may end the list, and a comment any line.
    template <typename Read>
    void items(std::string_view closer, const Read& read) {
        const auto skipComments = [&] {
            while (m_in.sees("#")) skipLine(m_in);
        };
        skipComments();
        for (std::size_t count = 0; !m_in.take(closer); ++count) {
            if (count == kMaxEncodingItems) m_in.expected(fmt::format("at most {} items", kMaxEncodingItems));
            read();
            skipComments();
            if (!m_in.take(",") && !m_in.sees(closer)) m_in.expected(fmt::format("',' or '{}'", closer));
            skipComments();
        }
    }

    /// `parameter` is the one that it is for if it names none.
    void argument(TritonEncoding& result, std::string_view parameter, int depth) {
        const std::size_t begin = m_in.skipSpace();
        if (const std::string_view keyword = m_in.word(); !keyword.empty() && m_in.take("=")) {
            parameter = keyword;
        } else {
            m_in.moveTo(begin);
            if (parameter.empty()) m_in.expected("')'");
        }
        if (m_in.take("None")) return;
        GluonValue given = value(depth + 1);
        const std::string_view key = fieldOfParameter(parameter, result.name);
        if (result.has(key)) throw LayoutError(fmt::format("{} is given twice", parameter), m_in.since(begin));
        if (key == "versionMajor" && !given.items.empty()) given = GluonValue(given.items.front());
        given.spelling = parameter;
        result.fields[key] = std::move(given);
    }

    GluonValue value(int depth) {
        const std::size_t begin = m_in.skipSpace();
        if (depth > kMaxEncodingDepth) m_in.expected(fmt::format("at most {} levels of nesting", kMaxEncodingDepth));
        // Within a kernel, Gluon prints some values in these.
        for (const auto& [opener, closer] : {std::pair("constexpr[", "]"), std::pair("'", "'")}) {
            if (!m_in.take(opener)) continue;
            GluonValue inner = value(depth + 1);
            m_in.require(closer);
            return inner;
        }
        GluonValue result;
        if (const bool isTuple = m_in.take("("); isTuple || m_in.take("[")) {
            result.kind = GluonValue::Kind::List;
            items(isTuple ? ")" : "]", [&] { result.items.push_back(value(depth + 1)); });
        } else if (m_in.seesDigit()) {
            result.number = m_in.number();
        } else if (const std::string_view name = layout(depth).name; name == "True" || name == "False") {
            result.number = name == "True" ? 1 : 0;
        } else {
            result.kind = GluonValue::Kind::Encoding;
        }
        result.where = m_in.since(begin);
        return result;
    }

    TextScanner& m_in;
};

}  // namespace

std::string_view encodingOfGluonClass(std::string_view name) {
    const GluonClass* found = findGluonClass(name);
    return found == nullptr ? "" : found->encoding;
}

std::optional<std::size_t> findGluonLayout(std::string_view text, std::size_t from) {
    const auto isOfName = [](char c) { return isLetter(c) || isDigit(c) || c == '_' || c == '.'; };
    for (std::size_t end = text.find('(', from); end != std::string_view::npos; end = text.find('(', end + 1)) {
        std::size_t begin = end;
        while (begin > from && isOfName(text[begin - 1])) --begin;
        if (findGluonClass(text.substr(begin, end - begin)) != nullptr) return begin;
    }
    return std::nullopt;
}

TritonEncoding readGluonLayout(TextScanner& scanner) {
    return GluonReader(scanner).layout(0);
}

TritonType readGluonType(TextScanner& scanner) {
    return GluonReader(scanner).type();
}

}  // namespace layoutscope
