#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kOpeners = "[({";
constexpr std::string_view kClosers = "])}";
constexpr std::string_view kWordEnds = "[](){},;=># \t\r\n\xC2";

/// `array`, `tensor`, `tf.Tensor`, `np.float32`: what may stand before a parenthesis and wrap values.
bool isWrapper(std::string_view word) {
    const std::string name = toLower(word);
    return name.ends_with("array") || name.ends_with("tensor") || name == "matrix" || name.starts_with("np.");
}

/// Recursive descent. The shape comes from the nesting alone, since long rows wrap.
class Printed {
public:
    Printed(std::string_view text, const WordSink& sink) : m_rest(text), m_sink(sink) {}

    TextScan scan() {
        std::int64_t count = 0;
        Shape shape;
        // What follows a C initialiser or TensorFlow's repr is passed over too.
        for (; skip(",;>"); ++count) addSibling(shape, count, 0);
        if (count > 1) {
            shape.insert(shape.begin(), count);
            m_result.notes.push_back(fmt::format("its {} arrays are stacked on a new first axis", count));
        }
        m_result.shape =
            elementCount(shape) == 0 && m_statedShape && elementCount(*m_statedShape) == 0 ? *m_statedShape : shape;
        return m_result;
    }

private:
    /// Passes spaces, comments and `separators`. False at the end of the text.
    bool skip(std::string_view separators = "") {
        while (!m_rest.empty()) {
            if (m_rest.front() == '#' || m_rest.starts_with(kCodeFence)) {
                static_cast<void>(takeLine(m_rest));
            } else if (m_rest.starts_with(kNoBreakSpace)) {
                m_rest.remove_prefix(kNoBreakSpace.size());
            } else if (isSpace(m_rest.front()) || separators.find(m_rest.front()) != kNowhere) {
                m_rest.remove_prefix(1);
            } else {
                return true;
            }
        }
        return false;
    }

    bool take(char wanted) {
        if (!skip() || m_rest.front() != wanted) return false;
        m_rest.remove_prefix(1);
        return true;
    }

    /// True, having taken it, at the bracket that closes `opener`.
    bool closes(const char* opener) {
        if (!skip()) throw TextFault{opener, fmt::format("the '{}' is never closed; the text may be cut off", *opener)};
        return take(kClosers[kOpeners.find(*opener)]);
    }

    [[nodiscard]] std::string_view peekWord() const { return m_rest.substr(0, m_rest.find_first_of(kWordEnds)); }

    void addSibling(Shape& shape, std::int64_t before, std::size_t depth) {
        const char* where = m_rest.data();
        const Shape found = value(depth);
        if (before > 0 && found != shape) {
            throw TextFault{
                where, fmt::format("the nesting is ragged: this part has the shape {}, but those before it have {}",
                                   shapeText(found), shapeText(shape))};
        }
        shape = found;
    }

    Shape value(std::size_t depth) {
        const char* where = m_rest.data();
        if (depth > kMaxDeviceRank)
            throw TextFault{where, fmt::format("it is nested deeper than the limit of {}", kMaxDeviceRank)};
        if (kOpeners.find(*where) != kNowhere) return list(depth);
        const std::string_view word = peekWord();
        if (word.empty()) throw TextFault{where, fmt::format("a value was expected at {}", excerpt(takeLine(m_rest)))};
        m_rest.remove_prefix(word.size());
        if (m_rest.starts_with('(') && isWrapper(word)) return wrapped(depth);
        m_sink(word, where);
        return {};
    }

    /// OpenCV and MATLAB end the rows of a matrix with semicolons.
    Shape list(std::size_t depth) {
        const char* opener = m_rest.data();
        m_rest.remove_prefix(1);
        Shape shape;
        std::int64_t count = 0;
        std::vector<std::int64_t> rowEnds;
        while (!closes(opener)) {
            addSibling(shape, count++, depth + 1);
            if (!take(',') && take(';')) rowEnds.push_back(count);
        }
        if (!rowEnds.empty() && rowEnds.back() != count) rowEnds.push_back(count);
        for (std::size_t row = 0; row < rowEnds.size(); ++row) {
            if (rowEnds[row] != static_cast<std::int64_t>(row + 1) * rowEnds[0])
                throw TextFault{opener, "its rows differ in length"};
        }
        const Shape outer = rowEnds.empty() || rowEnds[0] == 1 ? Shape{count} : Shape{std::ssize(rowEnds), rowEnds[0]};
        shape.insert(shape.begin(), outer.begin(), outer.end());
        return shape;
    }

    /// One value among arguments such as `dtype=float32`.
    Shape wrapped(std::size_t depth) {
        const char* opener = m_rest.data();
        m_rest.remove_prefix(1);
        std::optional<Shape> shape;
        for (; !closes(opener); take(',')) {
            const std::string_view key = peekWord();
            const bool keyed = m_rest.substr(key.size()).starts_with('=');
            if (keyed) m_rest.remove_prefix(key.size() + 1);
            if (keyed && key != "value") {
                useArgument(key, takeArgument());
            } else if (shape || !skip()) {
                throw TextFault{m_rest, "one array was expected between the parentheses"};
            } else {
                shape = value(depth + 1);
            }
        }
        if (!shape) throw TextFault{opener, "there are no values between the parentheses"};
        return *shape;
    }

    std::string_view takeArgument() {
        std::size_t at = 0;
        for (int depth = 0; at < m_rest.size() && (depth > 0 || (m_rest[at] != ',' && m_rest[at] != ')')); ++at) {
            depth += kOpeners.find(m_rest[at]) != kNowhere ? 1 : kClosers.find(m_rest[at]) != kNowhere ? -1 : 0;
        }
        return trim(std::exchange(m_rest, m_rest.substr(at)).substr(0, at));
    }

    void useArgument(std::string_view key, std::string_view text) {
        try {
            // The byte order of '>f4' means nothing in text.
            std::string name(text);
            std::ranges::replace(name, '>', '<');
            if (key == "dtype") m_result.dtype = parseDType(name);
            if (key == "shape" || key == "size") m_statedShape = parseShape(text);
        } catch (const Error& error) {
            throw TextFault{text, error.what()};
        }
    }

    std::string_view m_rest;
    const WordSink& m_sink;
    TextScan m_result;
    std::optional<Shape> m_statedShape;
};

}  // namespace

std::size_t findPrintedArray(std::string_view line) {
    for (std::size_t at = line.find_first_of(kOpeners); at != kNowhere; at = line.find_first_of(kOpeners, at + 1)) {
        const std::size_t name = at == 0 ? 0 : line.find_last_of(kWordEnds, at - 1) + 1;
        if (line[at] == '(' && isWrapper(line.substr(name, at - name))) return name;
        if (at > 0 && (line[at - 1] == ']' || (name < at && line[at - 1] != ':')))
            continue;  // An index or a call, as in "x[0]".
        const std::string_view inside = line.substr(std::min(line.find_first_not_of("[({ \t", at), line.size()));
        const std::string_view word = inside.substr(0, inside.find_first_of(kWordEnds));
        if (word.empty() || numberIn(word) || isWrapper(word)) return at;
        at = inside.data() - line.data() - 1;  // The brackets in between would lead to the same word.
    }
    return kNowhere;
}

TextScan scanBrackets(std::string_view text, const WordSink& sink) {
    return Printed(text, sink).scan();
}

}  // namespace layoutscope
