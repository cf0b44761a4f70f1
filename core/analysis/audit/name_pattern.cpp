#include "core/analysis/audit/name_pattern.h"

#include <algorithm>
#include <set>

#include "core/base/fail.h"
#include "core/base/limits.h"

namespace layoutscope::auditing {
namespace {

bool isSeparator(char c) {
    return c == '.' || c == '/';
}

bool startsWith(std::string_view name, std::string_view text) {
    return std::ranges::equal(name.substr(0, text.size()), text,
                              [](char a, char b) { return a == b || (isSeparator(a) && isSeparator(b)); });
}

}  // namespace

NamePattern::NamePattern(std::string_view text) : m_text(text) {
    using Kind = Token::Kind;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '*') {
            const bool scopes = text.substr(at + 1).starts_with('/');
            m_tokens.push_back({scopes ? Kind::Scopes : Kind::Any});
            at += scopes ? 1 : 0;
        } else if (text[at] == '{') {
            const std::size_t end = text.find('}', at);
            if (end == std::string_view::npos) fail("the '{{' in '{}' is never closed", text);
            m_tokens.push_back({Kind::Capture, std::string(text.substr(at + 1, end - at - 1))});
            at = end;
        } else {
            if (text[at] == '\\' && at + 1 < text.size()) ++at;
            if (m_tokens.empty() || m_tokens.back().kind != Kind::Text) m_tokens.emplace_back();
            m_tokens.back().text += text[at];
        }
    }
    if (std::ranges::count_if(m_tokens, [](const Token& token) { return token.kind != Kind::Text; }) > kMaxNesting) {
        fail("a name has more blanks than the limit of {}", kMaxNesting);
    }
    std::set<std::string_view> captured;
    for (const auto& [kind, each] : m_tokens) {
        if (kind == Kind::Capture && !captured.insert(each).second) m_repeatsCapture = true;
        if (kind != Kind::Text) continue;
        m_words.emplace_back();
        for (const char c : each) isSeparator(c) ? void(m_words.emplace_back()) : m_words.back().push_back(c);
    }
    std::erase(m_words, "");
    std::ranges::stable_sort(m_words, std::greater{}, &std::string::size);
}

NamePattern NamePattern::exactly(std::string_view name) {
    std::string text;
    for (const char c : name) {
        if (c == '*' || c == '{' || c == '\\') text += '\\';
        text += c;
    }
    return NamePattern(text);
}

std::optional<Captures> NamePattern::match(std::string_view name, Captures known) const {
    Search search;
    return matchFrom(0, name, known, search) ? std::optional(std::move(known)) : std::nullopt;
}

bool NamePattern::matchFrom(std::size_t token, std::string_view name, Captures& captures, Search& search) const {
    if (token == m_tokens.size()) return name.empty();
    const auto& [kind, text] = m_tokens[token];
    const bool captured = kind == Token::Kind::Capture && captures.contains(text);
    if (kind == Token::Kind::Text || captured) {
        const std::string& wanted = captured ? captures[text] : text;
        return startsWith(name, wanted) && matchFrom(token + 1, name.substr(wanted.size()), captures, search);
    }
    const bool textFollows = token + 1 < m_tokens.size() && m_tokens[token + 1].kind == Token::Kind::Text;
    // A blank that starts later has no new ends to try, unless a later one must repeat what an earlier one took.
    const bool wasTried = !search.exhausted.empty() && std::ssize(name) <= search.exhausted[token];
    for (std::size_t length = kind == Token::Kind::Capture ? 1 : 0; length <= (wasTried ? 0 : name.size()); ++length) {
        if (--search.triesLeft < 0)
            fail("the blanks in '{}' can be filled in too many ways; put more text between them", m_text);
        if (kind == Token::Kind::Scopes && length > 0 && !isSeparator(name[length - 1])) continue;
        if (textFollows && !startsWith(name.substr(length), m_tokens[token + 1].text)) continue;
        if (kind == Token::Kind::Capture) captures[text] = name.substr(0, length);
        if (matchFrom(token + 1, name.substr(length), captures, search)) return true;
    }
    if (kind == Token::Kind::Capture) captures.erase(text);
    // The first blank is entered only once, and most names fail there.
    if (token > 0 && !m_repeatsCapture && !wasTried) {
        search.exhausted.resize(m_tokens.size(), -1);
        search.exhausted[token] = std::ssize(name);
    }
    return false;
}

std::optional<std::string> NamePattern::filled(const Captures& known) const {
    std::string name;
    for (const auto& [kind, text] : m_tokens) {
        const bool captured = kind == Token::Kind::Capture && known.contains(text);
        if (kind != Token::Kind::Text && !captured) return std::nullopt;
        name += captured ? known.at(text) : text;
    }
    return name;
}

bool NamePattern::hasItsTextsIn(std::string_view names) const {
    return std::ranges::all_of(m_words, [&](const std::string& word) { return names.find(word) != std::string::npos; });
}

std::string NamePattern::outline(const Captures& known) const {
    std::string name;
    for (const auto& [kind, text] : m_tokens) {
        const bool captured = kind == Token::Kind::Capture && known.contains(text);
        name += captured ? known.at(text) : kind == Token::Kind::Text ? text : kind == Token::Kind::Scopes ? "*/" : "*";
    }
    return name;
}

}  // namespace layoutscope::auditing
