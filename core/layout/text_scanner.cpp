#include "core/layout/text_scanner.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/text.h"

namespace layoutscope {

std::size_t TextScanner::skipSpace() {
    constexpr std::string_view kNoBreakSpace = "\u00A0";  // As web pages have.
    while (m_at < m_text.size()) {
        if (isSpace(m_text[m_at])) {
            ++m_at;
        } else if (m_text.substr(m_at).starts_with(kNoBreakSpace)) {
            m_at += kNoBreakSpace.size();
        } else {
            break;
        }
    }
    return m_at;
}

bool TextScanner::seesDigit() {
    return !atEnd() && isDigit(m_text[m_at]);
}

bool TextScanner::take(std::string_view token) {
    if (!sees(token)) return false;
    m_at += token.size();
    return true;
}

void TextScanner::require(std::string_view token) {
    if (!take(token)) expected(fmt::format("'{}'", token));
}

void TextScanner::skipPast(char closer) {
    m_at = std::min(m_text.find(closer, m_at), m_text.size());
    require({&closer, 1});
}

std::string_view TextScanner::word(std::string_view others) {
    const std::size_t begin = skipSpace();
    const auto belongs = [&](char c) { return isLetter(c) || isDigit(c) || others.find(c) != std::string_view::npos; };
    while (m_at < m_text.size() && belongs(m_text[m_at])) ++m_at;
    return m_text.substr(begin, m_at - begin);
}

std::int64_t TextScanner::number() {
    const std::size_t begin = skipSpace();
    const bool allDigits = std::ranges::all_of(word(), isDigit);
    m_at = begin;
    if (!allDigits) expected("a whole number");
    return leadingNumber();
}

std::int64_t TextScanner::leadingNumber() {
    if (!seesDigit()) expected("a whole number");
    const std::size_t begin = m_at;
    while (m_at < m_text.size() && isDigit(m_text[m_at])) ++m_at;
    const std::string_view digits = m_text.substr(begin, m_at - begin);
    const std::int64_t value = parseInteger(digits).value_or(kMaxSize + 1);
    if (value > kMaxSize) throw LayoutError(fmt::format("{} is beyond the limit of 2^56", digits), since(begin));
    return value;
}

TextSpan TextScanner::since(std::size_t begin) const {
    return {begin, trim(m_text.substr(begin, m_at - begin)).size()};
}

void TextScanner::expected(std::string_view what) {
    if (atEnd()) throw LayoutError(fmt::format("expected {}, but the {} ends", what, m_subject), {m_at, 0});
    std::size_t length = 1;  // A whole UTF-8 character.
    while (m_at + length < m_text.size() && (m_text[m_at + length] & 0xC0) == 0x80) ++length;
    throw LayoutError(fmt::format("expected {}, but found '{}'", what, m_text.substr(m_at, length)), {m_at, length});
}

}  // namespace layoutscope
