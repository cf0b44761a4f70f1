#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace layoutscope::auditing {

using Captures = std::map<std::string, std::string>;

/// Tensor names with blanks. `*` is any text, `*/` any whole scopes or none, and `{x}` any text that is then known as
/// x. `.` and `/` match each other. A backslash takes the next character as it is.
class NamePattern {
public:
    /// Throws on a `{` that is not closed, and past the limit on blanks.
    explicit NamePattern(std::string_view text);
    /// The pattern that has no blanks.
    [[nodiscard]] static NamePattern exactly(std::string_view name);

    [[nodiscard]] const std::string& text() const { return m_text; }
    /// `known` and what this match adds to it; empty if the name does not match. Throws if the blanks can be
    /// filled in too many ways to try.
    [[nodiscard]] std::optional<Captures> match(std::string_view name, Captures known = {}) const;
    /// The one name that matches; empty if a blank is left.
    [[nodiscard]] std::optional<std::string> filled(const Captures& known = {}) const;
    /// A quick test that most names fail, and that all the names which match pass. `names` may be many, joined.
    [[nodiscard]] bool hasItsTextsIn(std::string_view names) const;
    /// As filled(), but with a `*` for each blank that is left.
    [[nodiscard]] std::string outline(const Captures& known) const;

private:
    struct Token {
        enum class Kind { Text, Any, Scopes, Capture } kind = Kind::Text;
        std::string text;
    };

    struct Search {
        int triesLeft = 1'000'000;
        /// By blank: the longest rest of the name in which it has been tried at every length.
        std::vector<std::ptrdiff_t> exhausted;
    };

    bool matchFrom(std::size_t token, std::string_view name, Captures& captures, Search& search) const;

    std::string m_text;
    std::vector<Token> m_tokens;
    bool m_repeatsCapture = false;
    std::vector<std::string> m_words;  ///< Its texts, cut at separators.
};

}  // namespace layoutscope::auditing
