#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/layout/layout_error.h"

namespace layoutscope {

/// Reads a layout's text from left to right, skipping spaces. Its errors are LayoutErrors that mark a character.
class TextScanner {
public:
    /// `subject` is what messages call the text: "pattern".
    TextScanner(std::string_view text, std::string_view subject, std::size_t at = 0)
        : m_text(text), m_subject(subject), m_at(at) {}

    /// Returns where the next token starts.
    std::size_t skipSpace();
    void moveTo(std::size_t at) { m_at = at; }
    /// The text from the next token on.
    [[nodiscard]] std::string_view rest() { return m_text.substr(skipSpace()); }
    [[nodiscard]] bool atEnd() { return rest().empty(); }
    [[nodiscard]] bool sees(std::string_view token) { return rest().starts_with(token); }
    [[nodiscard]] bool seesDigit();

    bool take(std::string_view token);
    void require(std::string_view token);
    /// Moves past the next `closer`.
    void skipPast(char closer);
    /// Letters, digits and the characters in `others`; it may be empty.
    std::string_view word(std::string_view others = "_");
    /// A word of digits alone, up to 2^56.
    std::int64_t number();
    std::int64_t signedNumber() { return take("-") ? -number() : number(); }
    /// The same as number(), but a letter may follow, as in `32x64`.
    std::int64_t leadingNumber();

    [[nodiscard]] TextSpan since(std::size_t begin) const;
    [[noreturn]] void expected(std::string_view what);

private:
    std::string_view m_text;
    std::string_view m_subject;
    std::size_t m_at;
};

}  // namespace layoutscope
