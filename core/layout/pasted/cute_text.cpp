#include "core/layout/pasted/cute_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/layout/pasted/surroundings.h"
#include "core/layout/pasted/triton_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/layout/pasted/xla_text.h"
#include "core/layout/pattern_parser.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMaxLeaves = 128;
constexpr int kMaxSwizzledBit = 56;

/// The word that opens a C++ pointer: `ptr[`, `smem_ptr[`, `_smem_ptr[`.
bool seesCppPointer(TextScanner scanner) {
    return scanner.word().ends_with("ptr") && scanner.sees("[");
}

bool seesSwizzle(TextScanner scanner) {
    if (scanner.take("SW_")) return scanner.seesDigit() && std::ranges::count(scanner.word("_-"), '_') == 2;
    return scanner.sees("Sw<") || scanner.sees("S<") || scanner.sees("Swizzle<") || scanner.sees("Swizzle(");
}

/// What may stand around a layout.
struct CuteWrapper {
    std::string_view opener;
    std::string_view closer;
};

constexpr auto kCuteWrappers = std::to_array<CuteWrapper>({{"tensor<", ">"},
                                                           {"Tensor<", ">"},
                                                           {"tensor(", ""},
                                                           {"!cute.memref<", "\">"},
                                                           {"!cute.layout<\"", "\">"},
                                                           {"!cute.composed_layout<\"", "\">"},
                                                           {"ComposedLayout(", ")"}});

/// It is empty if there is none.
CuteWrapper takeWrapper(TextScanner& scanner) {
    for (const CuteWrapper& wrapper : kCuteWrappers) {
        if (scanner.take(wrapper.opener)) return wrapper;
    }
    return {};
}

class CuteReader {
public:
    explicit CuteReader(TextScanner& scanner) : m_in(scanner) {}

    CuteText layout() {
        const CuteWrapper wrapper = takeWrapper(m_in);
        if (wrapper.opener == "!cute.memref<") dslPointer("\"");
        if (wrapper.opener == "ComposedLayout(") {
            swizzle();
            m_in.require(",");
            m_result.layout.start = integer();
            m_in.require(",");
        }
        while (takeOuterPart()) {
            if (!m_in.take("o") && !m_in.take("∘")) m_in.expected("'o' and a layout");
            m_in.take("//");  // A comment that was wrapped here.
        }
        const bool isCall = m_in.take("Layout(");  // pycute's repr
        const std::size_t begin = m_in.skipSpace();
        extents(0);
        if (!m_in.take(isCall ? "," : ":")) m_in.expected(isCall ? "',' and the strides" : "':' and the strides");
        strides();
        try {
            checkReach();
        } catch (const Error& error) {
            throw LayoutError(error.what(), m_in.since(begin));
        }
        if (isCall) m_in.require(")");
        m_in.require(wrapper.closer);
        return std::move(m_result);
    }

    Shape tiler() {
        Shape sizes;
        m_in.require("(");
        do {
            m_nesting.clear();
            m_result.layout.modes.assign(1, {});
            const std::size_t begin = m_in.skipSpace();
            extents(2);
            if (m_in.take(":")) strides();
            try {
                sizes.push_back(m_result.layout.shape()[0]);
                if (sizes.back() < 1) fail("the tile's size is not in the text");
            } catch (const Error& error) {
                throw LayoutError(error.what(), m_in.since(begin));
            }
        } while (m_in.take(","));
        m_in.require(")");
        return sizes;
    }

private:
    void checkReach() const {
        static_cast<void>(m_result.layout.shape());
        static_cast<void>(checkedAdd(m_result.layout.highestOffset(), -m_result.layout.lowestOffset()));
    }

    /// A swizzle, a pointer or an offset.
    bool takeOuterPart() {
        if (seesSwizzle(m_in)) {
            swizzle();
            if (seesCppPointer(m_in)) cppPointer();
        } else if (seesCppPointer(m_in)) {
            cppPointer();
        } else if (m_in.take("ptr<")) {
            dslPointer(">");
        } else if (m_in.take("raw_ptr(")) {
            m_in.skipPast(':');
            dslPointer(")");
        } else if (m_in.take("0x")) {
            m_in.word("@");  // The address and the memory space of a tensor outside a kernel.
        } else {
            if (m_in.sees("(") || m_in.sees("?") || m_in.sees("Layout(")) return false;
            const std::size_t begin = m_in.skipSpace();
            if (!m_in.seesDigit() && !m_in.sees("_") && !m_in.sees("-"))
                m_in.expected("a shape, a swizzle or a pointer");
            const std::int64_t offset = integer();
            if (m_in.sees("o") || m_in.sees("∘")) {
                m_result.layout.start = offset;
                return true;
            }
            m_in.moveTo(begin);
            return false;
        }
        return true;
    }

    void swizzle() {
        const std::size_t begin = m_in.skipSpace();
        m_result.maySwizzleBytes = m_in.sees("S<") && !m_hasPointer;
        const bool underscores = m_in.take("SW_");
        if (!underscores) m_in.word();
        const std::string_view closer = underscores ? "" : m_in.take("<") ? ">" : (m_in.require("("), ")");
        const std::int64_t bits = m_in.leadingNumber();
        m_in.require(underscores ? "_" : ",");
        const std::int64_t base = m_in.leadingNumber();
        m_in.require(underscores ? "_" : ",");
        const std::int64_t shift = m_in.take("-") ? -m_in.leadingNumber() : m_in.leadingNumber();
        m_in.require(closer);
        const auto refuse = [&](const std::string& message) { throw LayoutError(message, m_in.since(begin)); };
        if (std::abs(shift) < bits) refuse("a swizzle's shift must be at least its number of bits");
        if (bits + base + std::abs(shift) >= kMaxSwizzledBit) refuse("the swizzle is beyond the limit of 2^56");
        if (m_result.layout.swizzle.bits > 0) refuse("a layout may have one swizzle");
        m_result.layout.swizzle = {static_cast<int>(bits), static_cast<int>(base), static_cast<int>(shift)};
    }

    void cppPointer() {
        m_in.skipPast('[');
        const std::size_t begin = m_in.skipSpace();
        const std::int64_t bits = m_in.leadingNumber();
        if (!isPowerOfTwo(bits) || bits > 1024)
            throw LayoutError("an element's bits must be a power of two, up to 1024", m_in.since(begin));
        m_in.require("b");
        m_in.require("]");
        m_in.require("(");
        m_in.take("0x");
        const std::string_view rest = m_in.rest();
        std::from_chars(rest.data(), rest.data() + rest.size(), m_result.address, 16);
        if (m_in.take("(")) m_in.skipPast(')');  // (nil)
        m_in.skipPast(')');
        m_result.elementBits = static_cast<int>(bits);
        m_result.swizzlesBytes = m_result.layout.swizzle.bits > 0;
        m_result.maySwizzleBytes = false;
        m_hasPointer = true;
    }

    void dslPointer(std::string_view closer) {
        m_hasPointer = true;
        const std::size_t begin = m_in.skipSpace();
        const std::string_view type = m_in.word();
        const TextSpan typeWhere = m_in.since(begin);
        m_result.dtype = compilerDType(type);
        m_result.elementBits = compilerTypeBits(type);
        while (m_in.take(",") && !m_in.sees("\"")) {
            if (seesSwizzle(m_in)) {
                swizzle();
                m_result.swizzlesBytes = true;
                if (m_result.elementBits == 0 && m_result.layout.swizzle.bits > 0)
                    throw LayoutError(
                        "the swizzle acts on bytes; write the type that an element is stored as, such as i8",
                        typeWhere);
            } else if (m_in.word().empty()) {
                m_in.expected("a memory space, an alignment or a swizzle");
            } else if (m_in.take("<")) {
                m_in.skipPast('>');
            }
        }
        m_in.require(closer);
    }

    std::int64_t integer() {
        m_in.take("_");
        return m_in.signedNumber();
    }

    /// Python writes a tuple of one as `(4,)`.
    bool takeSeparator() { return m_in.take(",") && !m_in.sees(")"); }

    void extents(int depth) {
        std::vector<CuteLayout::Mode>& modes = m_result.layout.modes;
        const std::size_t begin = m_in.skipSpace();
        if (depth == 1 || (depth == 0 && !m_in.sees("("))) modes.emplace_back();
        if (m_in.take("(")) {
            if (depth == kMaxNesting)
                throw LayoutError(fmt::format("tuples may nest {} deep", kMaxNesting), m_in.since(begin));
            m_nesting += '(';
            for (extents(depth + 1); takeSeparator(); extents(depth + 1)) m_nesting += ',';
            if (!m_in.take(")")) m_in.expected("',' or ')'");
            m_nesting += ')';
            return;
        }
        std::int64_t extent = CuteText::kUnknown;
        if (!m_in.take("?")) {
            extent = integer();
            if (extent < 1) throw LayoutError("an extent must be at least 1", m_in.since(begin));
        } else if (m_in.take("{")) {
            m_in.skipPast('}');
        }
        if (++m_leaves > kMaxLeaves)
            throw LayoutError(fmt::format("a layout may have {} extents", kMaxLeaves), m_in.since(begin));
        modes.back().push_back({extent, 0});
        m_nesting += 'n';
    }

    /// They must nest as the extents did.
    void strides() {
        std::vector<CuteLayout::Leaf*> leaves;
        for (CuteLayout::Mode& mode : m_result.layout.modes) {
            for (CuteLayout::Leaf& leaf : mode) leaves.push_back(&leaf);
        }
        auto next = leaves.begin();
        for (const char token : m_nesting) {
            if (token == 'n') {
                (*next++)->stride = stride();
                continue;
            }
            const std::size_t before = m_in.skipSpace();
            if (token == ')') m_in.take(",");
            if (m_in.take({&token, 1})) continue;
            m_in.moveTo(before);
            m_in.expected(fmt::format("'{}', because the strides nest as the shape does", token));
        }
    }

    std::int64_t stride() {
        const std::size_t begin = m_in.skipSpace();
        if (m_in.take("?"))
            throw LayoutError("this stride is only known at run time; write its value here", m_in.since(begin));
        const std::int64_t value = integer();
        if (m_in.take("@"))
            throw LayoutError("a stride with @ gives a coordinate, and not an offset in memory", m_in.since(begin));
        return value;
    }

    TextScanner& m_in;
    CuteText m_result;
    std::string m_nesting;  ///< The shape's punctuation, with `n` for each extent.
    std::size_t m_leaves = 0;
    bool m_hasPointer = false;
};

bool seesOuterPart(TextScanner scanner) {
    if (seesSwizzle(scanner) || seesCppPointer(scanner) || scanner.sees("raw_ptr(")) return true;
    if (scanner.sees("!cute.") || scanner.sees("Layout(")) return true;
    const std::string_view opener = takeWrapper(scanner).opener;
    return opener == "ComposedLayout(" || (opener == "Tensor<" && scanner.sees("0x")) || scanner.sees("ptr<") ||
           scanner.sees("raw_ptr(");
}

/// What cannot be a part of a label, nor the options of a named layout.
bool seesCertainCute(TextScanner scanner) {
    if (seesOuterPart(scanner)) return true;
    if (!scanner.sees("(") && !scanner.sees("_")) return false;
    const std::string_view rest = scanner.rest();
    const std::size_t end = rest.find_first_not_of("()_,?0123456789 \r\n");
    if (end == std::string_view::npos || rest.substr(0, end).find_first_of("?123456789") == std::string_view::npos)
        return false;
    return rest[end] == ':' || rest.substr(end - 1).starts_with("?{");
}

/// Also the start of a malformed layout, so that its error can be marked.
bool seesLikelyCute(TextScanner scanner) {
    bool inTuple = false;
    while (scanner.take("(")) inTuple = true;
    if (scanner.sees("?")) return true;
    scanner.take("_");
    // A name may start with a digit, as 5HD does.
    if (!scanner.seesDigit() || !std::ranges::all_of(scanner.word(), isDigit)) return false;
    if (inTuple) return true;
    if (!scanner.take(":")) return false;
    scanner.word();
    return !scanner.take(":") || !scanner.seesDigit();  // Otherwise it is a log's time of day.
}

/// Printed values may have a layout in their title, and are data all the same.
bool endsInValues(std::string_view text) {
    const std::string_view line = trim(text).substr(trim(text).rfind('\n') + 1);
    return std::ranges::any_of(line, isDigit) &&
           line.find_first_not_of("0123456789+-.,e[]infa \t") == std::string_view::npos;
}

/// Where the layout begins, if the text is CuTe's.
std::optional<std::size_t> cuteStart(std::string_view text) {
    const TextScanner scanner(text, "layout");
    const bool isPattern = hasArrow(text.substr(0, text.find("//")));
    if (!isPattern && (seesOuterPart(scanner) || seesLikelyCute(scanner))) return 0;
    if (hasThreadValueLabel(text) || endsInValues(text) || isXlaInstruction(text)) return std::nullopt;
    if (const std::optional<std::size_t> start = findLabelledLayout(text, seesCertainCute)) return start;
    // It has a shape and strides behind something unknown, which the reader will mark.
    if (!isPattern && !isTritonText(text) && text.find("):(") != std::string_view::npos) return 0;
    return std::nullopt;
}

std::ptrdiff_t unknownsIn(const CuteLayout::Mode& mode) {
    return std::ranges::count(mode, CuteText::kUnknown, &CuteLayout::Leaf::extent);
}

/// Gives the layout a mode for each axis. Axes and modes of size 1 need no counterpart.
void fitToShape(CuteLayout& layout, const Shape& shape) {
    Shape sizes = shape;  // Of each mode.
    if (layout.modes.size() != shape.size() && std::ranges::any_of(layout.modes, unknownsIn)) {
        std::erase(sizes, 1);
        std::erase_if(layout.modes, [](const CuteLayout::Mode& mode) {
            return std::ranges::count(mode, 1, &CuteLayout::Leaf::extent) == std::ssize(mode);
        });
    }
    for (std::size_t axis = 0; axis < layout.modes.size(); ++axis) {
        CuteLayout::Mode& mode = layout.modes[axis];
        if (unknownsIn(mode) == 0) continue;
        if (layout.modes.size() != sizes.size())
            fail("it has {} modes longer than 1, but {} has {} such axes", layout.modes.size(), shapeText(shape),
                 sizes.size());
        if (unknownsIn(mode) > 1)
            fail("mode {} has several ?, which its size does not settle; write their values", axis);
        CuteLayout::Leaf& unknown = *std::ranges::find(mode, CuteText::kUnknown, &CuteLayout::Leaf::extent);
        unknown.extent = 1;
        unknown.extent = std::max<std::int64_t>(sizes[axis] / std::abs(layout.shape()[axis]), 1);
    }
    const Shape stated = layout.shape();
    std::vector<CuteLayout::Mode> modes;
    std::size_t next = 0;
    const auto skipUnits = [&] {
        while (next < stated.size() && stated[next] == 1) ++next;
    };
    for (const std::int64_t extent : shape) {
        skipUnits();
        modes.push_back(extent == 1 || next == stated.size() ? CuteLayout::Mode{} : layout.modes[next++]);
    }
    skipUnits();
    layout.modes = std::move(modes);
    if (next < stated.size() || layout.shape() != shape || shape.empty()) checkStatedShape(stated, shape);
}

/// Empty unless the swizzle may act on bytes, and that makes a difference.
std::string textOnBytes(CuteText cute, DType dtype) {
    Swizzle& swizzle = cute.layout.swizzle;
    swizzle.base += 3 - log2Of(bitsOf(dtype));
    const bool differs = cute.maySwizzleBytes && swizzle.bits > 0 && bitsOf(dtype) != 8 && swizzle.base >= 0;
    return differs ? cute.layout.text() : "";
}

void settleSwizzle(CuteText& cute, DType dtype, std::vector<std::string>& notes) {
    Swizzle& swizzle = cute.layout.swizzle;
    if (swizzle.bits == 0) return;
    const int bits = cute.elementBits != 0 ? cute.elementBits : bitsOf(dtype);
    const int baseInElements = swizzle.base + 3 - log2Of(bits);
    if (cute.swizzlesBytes) {
        if (baseInElements < 0) fail("{} on bytes would cut {}-bit elements apart", swizzle.text(), bits);
        const std::uint64_t period = std::uint64_t{1} << (swizzle.bits + swizzle.base + std::abs(swizzle.shift));
        if (cute.address % period != 0) {
            notes.push_back(fmt::format(
                "the swizzle acts on addresses, and the pointer is taken as a multiple of {} bytes, which {:#x} is not",
                period, cute.address));
        }
        swizzle.base = baseInElements;
        noteOtherWidth(bits, dtype, notes);
    } else if (const std::string onBytes = textOnBytes(cute, dtype); !onBytes.empty()) {
        notes.push_back(fmt::format(
            "S<{},{},{}> is read as acting on elements, as crd2idx does. A kernel that moves it to the pointer applies "
            "it to bytes; for that reading of {}, give {}",
            swizzle.bits, swizzle.base, swizzle.shift, nameOf(dtype), onBytes));
    }
}

}  // namespace

bool hasThreadValueLabel(std::string_view text) {
    const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
    return has("_TV:") || has("TV Layout ") || has("ValLayout");
}

bool isCuteText(std::string_view text) {
    return cuteStart(text).has_value();
}

CuteText readWholeCute(std::string_view text) {
    TextScanner scanner(text, "layout", cuteStart(text).value_or(0));
    CuteText cute = readCute(scanner);
    // The DSL goes on with a tensor's values in brackets.
    if (TextScanner values = scanner; values.take(", data=") || values.take("=")) {
        if (values.rest().find_first_of(":<") == std::string_view::npos && (values.sees("[") || values.sees("(")))
            return cute;
    }
    // print_tensor() goes on with a colon and the values, and print_layout() with a table.
    const bool hasCells = scanner.take(":") || scanner.rest().find("+---") != std::string_view::npos;
    const std::string_view before = text.substr(0, scanner.skipSpace());
    const bool startsLine = before.find('\n', before.find_last_not_of(" \t\r\n")) != std::string_view::npos;
    if (hasCells && startsLine && scanner.rest().find_first_of(":(") == std::string_view::npos) return cute;
    skipClosingRemarks(scanner);
    if (!scanner.atEnd()) scanner.expected("the end of the layout");
    return cute;
}

CuteText readCute(TextScanner& scanner) {
    return CuteReader(scanner).layout();
}

Shape readCuteShape(TextScanner& scanner) {
    return CuteReader(scanner).tiler();
}

StatedTensor statedByCute(std::string_view text) {
    const CuteText cute = readWholeCute(text);
    StatedTensor stated{.dtype = cute.dtype, .elementBits = cute.elementBits};
    if (std::ranges::none_of(cute.layout.modes, unknownsIn)) stated.shape = cute.layout.shape();
    return stated;
}

Expansion expandCute(std::string_view text, const Shape& shape, DType dtype) {
    CuteText cute = readWholeCute(text);
    CuteLayout& layout = cute.layout;
    fitToShape(layout, shape);
    Expansion expansion;
    if (const std::int64_t lowest = layout.lowestOffset(); lowest < 0) {
        if (layout.swizzle.bits > 0)
            fail("it swizzles offsets that go down to {}, and they must not be negative", lowest);
        layout.start -= lowest;
        expansion.notes.push_back(fmt::format("its offsets go down to {}, which is taken as slot 0", lowest));
    }
    settleSwizzle(cute, dtype, expansion.notes);
    expansion.chain = layout.chain();
    return expansion;
}

std::string cuteOnBytes(std::string_view text, const Shape& shape, DType dtype) {
    CuteText cute = readWholeCute(text);
    fitToShape(cute.layout, shape);
    return textOnBytes(std::move(cute), dtype);
}

}  // namespace layoutscope
