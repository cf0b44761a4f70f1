#include "core/layout/pattern_parser.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/layout/text_scanner.h"

namespace layoutscope {
namespace {

class Parser : TextScanner {
public:
    explicit Parser(std::string_view text) : TextScanner(text, "pattern") {}

    Pattern pattern() {
        Pattern result;
        result.left = side();
        result.leftSide = since(0);
        if (!take("->") && !take("→")) expected("an axis or '->'");
        result.right = side();
        while (take(",")) result.sizes.push_back(size());
        if (!atEnd()) {
            expected(sees("=") || !result.sizes.empty() ? "',' before each size" : "an axis or ','");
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
                if (sees("(")) refuse("groups cannot be nested", {skipSpace(), 1});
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
        if (seesDigit()) {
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
            do {
                if (term.keys.emplace_back(word()).empty()) expected("the name of the axis to XOR with");
            } while (take("^"));
        } else if (take("[")) {
            if (take(":")) {
                if (!take(":") || !take("-1")) expected("[::-1], the only slice there is");
                term.order = Placement::Order::Flipped;
            } else {
                term.order = Placement::Order::Listed;
                do {
                    term.list.push_back(signedNumber());
                } while (take(","));
            }
            if (!take("]")) expected("']'");
        }
    }

    PatternSize size() {
        const std::size_t begin = skipSpace();
        PatternSize result{.name = std::string(word())};
        if (result.name.empty() || isDigit(result.name[0])) {
            moveTo(begin);
            expected("a size such as c0=16");
        }
        if (!take("=")) expected("'=' and a size");
        result.exact = take("=");
        result.value = number();
        result.where = since(begin);
        if (result.value == 0) refuse(fmt::format("the size of {} must be at least 1", result.name), result.where);
        return result;
    }

    [[noreturn]] static void refuse(const std::string& message, TextSpan where) { throw LayoutError(message, where); }
};

}  // namespace

bool hasArrow(std::string_view text) {
    return text.find("->") != std::string_view::npos || text.find("→") != std::string_view::npos;
}

Pattern parsePattern(std::string_view text) {
    return Parser(text).pattern();
}

}  // namespace layoutscope
