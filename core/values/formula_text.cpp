#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/values/formula.h"

namespace layoutscope {
namespace {

using Node = Formula::Node;
using Kind = Node::Kind;

/// This also bounds the depth of nesting.
constexpr std::size_t kLongestFormula = 500;

class FormulaParser {
public:
    FormulaParser(std::string_view text, std::vector<std::string>& names) : m_text(text), m_names(names) {}

    Node whole() {
        Node node = sum();
        if (next() != '\0' || m_at < m_text.size()) complain("an operator");
        return node;
    }

private:
    char next() {
        while (m_at < m_text.size() && isSpace(m_text[m_at])) ++m_at;
        return m_at < m_text.size() ? m_text[m_at] : '\0';
    }

    bool takes(char c) {
        const bool found = next() == c;
        m_at += found ? 1 : 0;
        return found;
    }

    void demand(char c) {
        if (!takes(c)) complain(fmt::format("'{}'", c));
    }

    [[noreturn]] void complain(std::string_view wanted) const {
        fail("the formula '{}' needs {} at character {}", m_text, wanted, m_at + 1);
    }

    static Node applied(Kind kind, Node argument) {
        Node node{kind};
        node.arguments.push_back(std::move(argument));
        return node;
    }

    Node sum() {
        Node node = product();
        for (char sign = next(); takes('+') || takes('-'); sign = next()) {
            node = applied(sign == '+' ? Kind::Add : Kind::Subtract, std::move(node));
            node.arguments.push_back(product());
        }
        return node;
    }

    Node product() {
        Node node = factor();
        for (char sign = next(); takes('*') || takes('/') || takes('@'); sign = next()) {
            node = applied(sign == '*' ? Kind::Multiply : sign == '/' ? Kind::Divide : Kind::Product, std::move(node));
            node.arguments.push_back(factor());
        }
        return node;
    }

    Node factor() {
        if (takes('-')) return applied(Kind::Negate, factor());
        if (takes('(')) {
            Node node = sum();
            demand(')');
            return node;
        }
        if (isDigit(next()) || next() == '.') return {Kind::Number, number()};
        const std::size_t begin = m_at;
        while (m_at < m_text.size() && (isLetter(m_text[m_at]) || isDigit(m_text[m_at]) || m_text[m_at] == '_')) ++m_at;
        if (m_at == begin) complain("a number, a name or '('");
        const std::string name(m_text.substr(begin, m_at - begin));
        if (takes('(')) return call(name);
        if (std::ranges::count(m_names, name) == 0) m_names.push_back(name);
        return {.kind = Kind::Name, .name = name};
    }

    double number() {
        next();
        double value = 0;
        const auto [end, error] = std::from_chars(m_text.data() + m_at, m_text.data() + m_text.size(), value);
        if (error != std::errc()) complain("a number");
        m_at = end - m_text.data();
        return value;
    }

    Node call(const std::string& name) {
        static const std::map<std::string, Kind> kFunctions{
            {"along", Kind::Along}, {"blocks", Kind::Blocks}, {"kron", Kind::Kron}, {"exp", Kind::Exp},
            {"log", Kind::Log},     {"norm", Kind::Norm},     {"sqrt", Kind::Sqrt}, {"transpose", Kind::Transpose}};
        const auto function = kFunctions.find(name);
        if (function == kFunctions.end())
            fail("there is no function '{}'; there are along, blocks, exp, kron, log, norm, sqrt and transpose", name);
        double axis = 0;
        if (function->second == Kind::Along) {
            axis = number();
            if (axis != std::trunc(axis) || axis < 0 || axis >= kMaxLogicalRank) complain("an axis from 0 up");
            demand(',');
        }
        Node node = applied(function->second, sum());
        node.number = axis;
        if (node.kind == Kind::Kron || node.kind == Kind::Blocks) {
            demand(',');
            node.arguments.push_back(sum());
        }
        demand(')');
        return node;
    }

    std::string_view m_text;
    std::vector<std::string>& m_names;
    std::size_t m_at = 0;
};

}  // namespace

Formula::Formula(std::string_view text) : m_text(trim(text)) {
    if (text.size() > kLongestFormula) fail("a formula is longer than the limit of {} characters", kLongestFormula);
    m_root = std::make_shared<const Node>(FormulaParser(m_text, m_names).whole());
}

bool Formula::hasArithmetic() const {
    return m_root->kind != Kind::Name;
}

}  // namespace layoutscope
