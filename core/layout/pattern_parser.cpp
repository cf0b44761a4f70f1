#include "core/layout/pattern_parser.h"

#include <fmt/core.h>

#include "core/base/arithmetic.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

class Parser {
public:
    explicit Parser(std::string_view text) : m_text(text) {}

    Pattern pattern() {
        Pattern result;
        result.left = side();
        result.leftSide = since(0);
        if (!take("->") && !take("→")) expected("an axis or '->'");
        result.right = side();
        while (take(",")) result.sizes.push_back(size());
        if (skipSpace() < m_text.size()) {
            expected(m_text[m_at] == '=' || !result.sizes.empty() ? "',' before each size" : "an axis or ','");
        }
        return result;
    }

private:
    std::vector<PatternGroup> side() {
        std::vector<PatternGroup> groups;
        for (;;) {
            const std::size_t begin = skipSpace();
            PatternGroup group;
            if (take("(")) {
                group.parenthesised = true;
                while (takeTerm(group)) {
                }
                if (m_text.substr(m_at).starts_with('(')) refuse("groups cannot be nested", {m_at, 1});
                if (!take(")")) expected("an axis or ')'");
            } else if (!takeTerm(group)) {
                return groups;
            }
            group.where = since(begin);
            groups.push_back(std::move(group));
        }
    }

    bool takeTerm(PatternGroup& group) {
        const std::size_t begin = skipSpace();
        if (begin < m_text.size() && isDigit(m_text[begin])) {
            const std::string_view number = word();
            if (number != "1") {
                refuse(
                    fmt::format("'{}' is not a name; name the factor and give its size, as in (c1 c0), c0=16", number),
                    since(begin));
            }
            return true;
        }
        PatternTerm term;
        if (take(PatternTerm::kEllipsis) || take("…")) {
            term.name = PatternTerm::kEllipsis;
        } else {
            term.name = word();
            if (term.name.empty()) return false;
            takeOrder(term);
        }
        term.where = since(begin);
        group.terms.push_back(std::move(term));
        return true;
    }

    void takeOrder(PatternTerm& term) {
        if (take("^")) {
            term.order = Placement::Order::Swizzled;
            term.key = word();
            if (term.key.empty()) expected("the name of the axis to XOR with");
        } else if (take("[")) {
            if (take(":")) {
                if (!take(":") || !take("-1")) expected("[::-1], the only slice there is");
                term.order = Placement::Order::Flipped;
            } else {
                term.order = Placement::Order::Listed;
                do {
                    const bool negative = take("-");
                    term.list.push_back(negative ? -number() : number());
                } while (take(","));
            }
            if (!take("]")) expected("']'");
        }
    }

    PatternSize size() {
        const std::size_t begin = skipSpace();
        PatternSize result{.name = std::string(word())};
        if (result.name.empty() || isDigit(result.name[0])) {
            m_at = begin;
            expected("a size such as c0=16");
        }
        if (!take("=")) expected("'=' and a size");
        result.exact = take("=");
        result.value = number();
        result.where = since(begin);
        if (result.value == 0) refuse(fmt::format("the size of {} must be at least 1", result.name), result.where);
        return result;
    }

    std::int64_t number() {
        const std::size_t begin = skipSpace();
        const std::string_view digits = word();
        if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
            m_at = begin;
            expected("a whole number");
        }
        const std::int64_t value = parseInteger(digits).value_or(kMaxSize + 1);
        if (value > kMaxSize) refuse(fmt::format("{} is beyond the limit of 2^56", digits), since(begin));
        return value;
    }

    std::string_view word() {
        const std::size_t begin = skipSpace();
        while (m_at < m_text.size() && (isLetter(m_text[m_at]) || isDigit(m_text[m_at]) || m_text[m_at] == '_')) ++m_at;
        return m_text.substr(begin, m_at - begin);
    }

    bool take(std::string_view token) {
        if (!m_text.substr(skipSpace()).starts_with(token)) return false;
        m_at += token.size();
        return true;
    }

    std::size_t skipSpace() {
        while (m_at < m_text.size() && isSpace(m_text[m_at])) ++m_at;
        return m_at;
    }

    [[nodiscard]] TextSpan since(std::size_t begin) const {
        return {begin, trim(m_text.substr(begin, m_at - begin)).size()};
    }

    [[noreturn]] static void refuse(const std::string& message, TextSpan where) { throw LayoutError(message, where); }

    [[noreturn]] void expected(std::string_view what) {
        if (skipSpace() == m_text.size()) refuse(fmt::format("expected {}, but the pattern ends", what), {m_at, 0});
        std::size_t length = 1;  // A whole UTF-8 character.
        while (m_at + length < m_text.size() && (m_text[m_at + length] & 0xC0) == 0x80) ++length;
        refuse(fmt::format("expected {}, but found '{}'", what, m_text.substr(m_at, length)), {m_at, length});
    }

    std::string_view m_text;
    std::size_t m_at = 0;
};

}  // namespace

bool hasArrow(std::string_view text) {
    return text.find("->") != std::string_view::npos || text.find("→") != std::string_view::npos;
}

Pattern parsePattern(std::string_view text) {
    return Parser(text).pattern();
}

}  // namespace layoutscope
