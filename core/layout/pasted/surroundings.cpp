#include "core/layout/pasted/surroundings.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMaxLabelBytes = 512;

bool endsLabel(std::string_view label) {
    constexpr auto kEnds = std::to_array<std::string_view>({":", "=", "]", "\n", "//", "#", "`", "\"", "'", "“", "‘"});
    return std::ranges::any_of(kEnds, [&](std::string_view end) { return label.ends_with(end); });
}

bool composes(std::string_view label) {
    constexpr auto kParts = std::to_array<std::string_view>({"∘", "S<", "Sw<", "Sw&", "Swizzle<"});
    for (std::size_t at = 1; at + 1 < label.size(); ++at) {
        if (isSpace(label[at - 1]) && label[at] == 'o' && isSpace(label[at + 1])) return true;
    }
    return std::ranges::any_of(kParts,
                               [&](std::string_view part) { return label.find(part) != std::string_view::npos; });
}

}  // namespace

std::optional<std::size_t> findLabelledLayout(std::string_view text, bool (*startsLayout)(TextScanner)) {
    for (std::size_t at = 0; at < std::min(text.size(), kMaxLabelBytes); ++at) {
        if (at > 0 && !endsLabel(text.substr(0, at))) continue;
        TextScanner scanner(text, "layout", at);
        at = scanner.skipSpace();
        if (startsLayout(scanner)) return composes(text.substr(0, at)) ? std::nullopt : std::optional(at);
    }
    return std::nullopt;
}

void skipLine(TextScanner& scanner) {
    const std::string_view rest = scanner.rest();
    scanner.moveTo(scanner.skipSpace() + std::min(rest.find('\n'), rest.size()));
}

void skipClosingRemarks(TextScanner& scanner) {
    constexpr auto kMarks = std::to_array<std::string_view>({"`", "\"", "'", "”", "’", ",", ";", "."});
    for (;;) {
        if (scanner.sees("//") || scanner.sees("# ")) {
            skipLine(scanner);
        } else if (std::ranges::none_of(kMarks, [&](std::string_view mark) { return scanner.take(mark); })) {
            return;
        }
    }
}

std::vector<std::string_view> stageTexts(std::string_view text) {
    if (text.find("+---") != std::string_view::npos) return {trim(text)};
    return split(text, '|');
}

}  // namespace layoutscope
