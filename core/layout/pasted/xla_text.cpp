#include "core/layout/pasted/xla_text.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/pasted/surroundings.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/layout/pattern_parser.h"
#include "core/layout/text_scanner.h"

namespace layoutscope {
namespace {

/// `*` in a tile.
constexpr std::int64_t kMergedIntoNext = -1;

struct XlaText {
    StatedTensor stated;
    std::optional<Shape> minorToMajor;
    TextSpan orderWhere;
    std::vector<Shape> tiles;
    std::int64_t tailMultiple = 1;
    std::int64_t elementBits = 0;
};

/// Moves past the `ROOT %name =` of an instruction, if there is one.
bool takeInstructionName(TextScanner& scanner) {
    const std::size_t begin = scanner.skipSpace();
    scanner.take("ROOT ");
    if (!scanner.word("_.%-").empty() && scanner.take("=")) return true;
    scanner.moveTo(begin);
    return false;
}

bool seesXlaShape(TextScanner scanner) {
    takeInstructionName(scanner);
    while (scanner.take("(")) continue;  // A tuple.
    return compilerDType(scanner.word()) && scanner.sees("[");
}

class XlaReader {
public:
    explicit XlaReader(std::string_view text)
        : m_in(text, "layout", findLabelledLayout(text, seesXlaShape).value_or(0)) {}

    XlaText read() {
        const bool isInstruction = takeInstructionName(m_in);
        if (m_in.sees("(")) refuseTuple();
        const std::size_t begin = m_in.skipSpace();
        const std::string_view type = m_in.word();
        if (m_in.take("[")) {
            m_result.stated.dtype = compilerDType(type);
            if (!m_result.stated.dtype) m_result.stated.elementBits = compilerTypeBits(type);
            m_result.stated.shape = numbersUpTo("]");
        } else {
            m_in.moveTo(begin);
        }
        if (m_in.sees("{")) braces();
        if (isInstruction) return m_result;
        if (m_in.take("T") || m_in.take("t") || m_in.sees("(")) tiles();
        skipClosingRemarks(m_in);
        if (!m_in.atEnd()) m_in.expected("a tile such as (8,128), or the end");
        return m_result;
    }

private:
    [[noreturn]] void refuseTuple() {
        while (m_in.take("(")) continue;
        const std::size_t begin = m_in.skipSpace();
        m_in.skipPast(']');
        if (m_in.sees("{")) m_in.skipPast('}');
        throw LayoutError(
            "this is a tuple, and each of its arrays has a buffer of its own; give one, such as the first",
            m_in.since(begin));
    }

    Shape numbersUpTo(std::string_view closers) {
        const auto closes = [&] { return !m_in.atEnd() && closers.find(m_in.rest()[0]) != std::string_view::npos; };
        Shape numbers;
        while (!closes()) {
            if (!numbers.empty() && !m_in.take(",") && !m_in.seesDigit())
                m_in.expected(fmt::format("',' or '{}'", closers.back()));
            if (numbers.size() == kMaxDeviceRank) m_in.expected(fmt::format("at most {} axes", kMaxDeviceRank));
            m_in.take("<=");  // A dynamic axis is stored at its bound.
            numbers.push_back(m_in.number());
        }
        m_in.take("]");
        return numbers;
    }

    void braces() {
        const std::size_t begin = m_in.skipSpace();
        m_in.require("{");
        m_result.minorToMajor = numbersUpTo(":}");
        m_result.orderWhere = m_in.since(begin);
        m_in.take(":");
        while (!m_in.take("}")) {
            if (m_in.take("T") || m_in.take("t") || m_in.sees("(")) {
                tiles();
            } else if (m_in.take("E(")) {
                m_result.elementBits = closedNumber();
            } else if (m_in.take("L(")) {
                m_result.tailMultiple = closedNumber();
            } else if (m_in.take("S(") || m_in.take("#(") || m_in.take("*(")) {
                m_in.skipPast(')');  // The memory space and the types of indices move nothing.
            } else {
                m_in.expected("T(...), L(...), E(...), S(...) or '}'");
            }
        }
    }

    std::int64_t closedNumber() {
        const std::int64_t number = m_in.number();
        m_in.require(")");
        return number;
    }

    void tiles() {
        do {
            const std::size_t begin = m_in.skipSpace();
            if (m_result.tiles.size() == kMaxDeviceRank) m_in.expected(fmt::format("at most {} tiles", kMaxDeviceRank));
            if (!m_in.take("(")) m_in.expected("a tile such as (8,128)");
            Shape& tile = m_result.tiles.emplace_back();
            do {
                tile.push_back(m_in.take("*") ? kMergedIntoNext : m_in.signedNumber());
            } while (m_in.take(",") || m_in.take("x") || m_in.seesDigit());
            if (!m_in.take(")")) m_in.expected("',' or ')'");
            const auto isSize = [](std::int64_t size) { return size > 0 || size == kMergedIntoNext; };
            if (tile.size() > kMaxLogicalRank || tile.back() < 1 || !std::ranges::all_of(tile, isSize)) {
                throw LayoutError(
                    fmt::format("a tile needs 1 to {} positive sizes; any but the last may be *", kMaxLogicalRank),
                    m_in.since(begin));
            }
        } while (m_in.sees("("));
    }

    TextScanner m_in;
    XlaText m_result;
};

/// Writes a stage for each thing that XLA does. An axis keeps its name from one to the next, and its pieces are named
/// after it, so that the steps can be followed.
class XlaChainWriter {
public:
    explicit XlaChainWriter(std::size_t rank) : m_names(defaultAxisNames(rank)) {}

    /// XLA lists the axes innermost first.
    void order(const Shape& minorToMajor, TextSpan where) {
        std::vector<std::string> ordered;
        for (const std::int64_t axis : minorToMajor)
            ordered.insert(ordered.begin(), axis < std::ssize(m_names) ? m_names[axis] : "");
        if (!std::ranges::is_permutation(ordered, m_names))
            throw LayoutError(fmt::format("the order must list each of the tensor's {} axes once", m_names.size()),
                              where);
        m_stages.push_back(fmt::format("{} -> {}", join(m_names, " "), join(ordered, " ")));
        m_names = std::move(ordered);
    }

    void tile(Shape sizes) {
        while (m_names.size() < sizes.size()) {
            m_stages.emplace_back("... -> 1 ...");
            m_names.insert(m_names.begin(), fmt::format("u{}", m_stages.size()));
        }
        if (std::ranges::count(sizes, kMergedIntoNext) > 0) merge(sizes);
        std::erase(sizes, kMergedIntoNext);
        const std::vector<std::string> tiled = takeLast(sizes.size());
        std::string left = m_stages.empty() ? "..." : join(m_names, " ");
        std::string right = left;
        std::string given;
        for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
            left += fmt::format(" ({} {})", pieceName(tiled[axis], 1), pieceName(tiled[axis], 0));
            given += fmt::format(", {}={}", pieceName(tiled[axis], 0), sizes[axis]);
        }
        for (const std::size_t piece : {1, 0}) {
            for (const std::string& name : tiled) right += " " + m_names.emplace_back(pieceName(name, piece));
        }
        m_stages.push_back(fmt::format("{} -> {}{}", trim(left), trim(right), given));
    }

    void padTail(std::int64_t multiple) {
        m_stages.push_back(fmt::format("... -> (...) | (i1 i0) -> (i1 i0), i0={}", multiple));
    }

    [[nodiscard]] std::string chain() const { return m_stages.empty() ? "... -> ..." : join(m_stages, " | "); }

private:
    std::vector<std::string> takeLast(std::size_t count) {
        std::vector<std::string> last(m_names.end() - static_cast<std::ptrdiff_t>(count), m_names.end());
        m_names.resize(m_names.size() - count);
        return last;
    }

    /// An axis that others are merged into keeps its name.
    void merge(const Shape& sizes) {
        const std::string left = join(m_names, " ");
        const std::vector<std::string> tiled = takeLast(sizes.size());
        std::vector<std::string> right = m_names;
        std::vector<std::string> group;
        for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
            group.push_back(tiled[axis]);
            if (sizes[axis] == kMergedIntoNext) continue;
            right.push_back(group.size() == 1 ? group[0] : fmt::format("({})", join(group, " ")));
            m_names.push_back(tiled[axis]);
            group.clear();
        }
        m_stages.push_back(fmt::format("{} -> {}", left, join(right, " ")));
    }

    std::vector<std::string> m_names;
    std::vector<std::string> m_stages;
};

}  // namespace

bool isXlaInstruction(std::string_view text) {
    TextScanner scanner(text, "layout", findLabelledLayout(text, seesXlaShape).value_or(0));
    return takeInstructionName(scanner) && seesXlaShape(scanner);
}

bool isXlaText(std::string_view text) {
    if (isXlaInstruction(text)) return true;  // A convolution's dim_labels have an arrow.
    if (hasArrow(text)) return false;
    if (findLabelledLayout(text, seesXlaShape)) return true;
    TextScanner scanner(text, "layout");
    takeInstructionName(scanner);
    const std::string_view word = scanner.word();
    if (word.empty()) return scanner.sees("{");
    return scanner.sees("[") || (equalsIgnoringCase(word, "t") && scanner.sees("("));
}

StatedTensor statedByXla(std::string_view text) {
    return XlaReader(text).read().stated;
}

Expansion expandXla(std::string_view text, const Shape& shape, DType dtype) {
    const XlaText xla = XlaReader(text).read();
    if (xla.stated.shape) checkStatedShape(*xla.stated.shape, shape);
    XlaChainWriter writer(shape.size());
    if (xla.minorToMajor) writer.order(*xla.minorToMajor, xla.orderWhere);
    for (const Shape& tile : xla.tiles) writer.tile(tile);
    if (xla.tailMultiple > 1) writer.padTail(xla.tailMultiple);

    Expansion expansion{writer.chain()};
    if (std::ranges::count_if(split(text, '\n'), isXlaInstruction) > 1)
        expansion.notes.emplace_back("the text has several instructions, and the first is taken");
    if (xla.elementBits != 0 && xla.elementBits != bitsOf(dtype)) {
        expansion.notes.push_back(
            fmt::format("E({0}) stores each element in {0} bits, but {1} takes {2}; slots agree, "
                        "and bytes only with a dtype of that width",
                        xla.elementBits, nameOf(dtype), bitsOf(dtype)));
    } else if (xla.elementBits == 0 && xla.stated.dtype == dtype && bitsOf(dtype) == 4) {
        expansion.notes.emplace_back(
            "two elements are taken to share a byte; without E(4) XLA may give each its own, and then the dtype to "
            "give is int8 or uint8");
    }
    return expansion;
}

}  // namespace layoutscope
