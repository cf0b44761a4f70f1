#include "core/layout/tag.h"

#include <algorithm>
#include <vector>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"

namespace layoutscope {
namespace {

struct Token {
    char axis;
    std::string_view blockSize;  ///< Empty for the axis's own token.
};

std::vector<Token> tokenise(std::string_view tag) {
    std::vector<Token> tokens;
    while (!tag.empty()) {
        const std::string_view digits = tag.substr(0, tag.find_first_not_of("0123456789"));
        tag.remove_prefix(digits.size());
        if (tag.empty()) fail("the number {} needs an axis letter after it", digits);
        if (!isLetter(tag[0])) fail("a tag has only letters and block sizes");
        if (!digits.empty() && !isLower(tag[0])) fail("a lower-case letter must follow the block size {}", digits);
        if (digits.starts_with('0')) fail("the block size {} starts with a zero", digits);
        if (tokens.size() == kMaxDeviceRank) fail("it passes the limit of {} axes", kMaxDeviceRank);
        tokens.push_back({toLower(tag[0]), digits});
        tag.remove_prefix(1);
    }
    return tokens;
}

/// The letters of `family` that occur in `letters`, in the family's order.
std::string inOrderOf(std::string_view family, std::string_view letters) {
    std::string order;
    for (const char letter : family) {
        if (letters.find(letter) != std::string_view::npos) order += letter;
    }
    return order;
}

std::string logicalOrder(const std::string& letters, std::string_view given) {
    if (!given.empty()) {
        std::string order = toLower(given);
        if (!std::ranges::is_permutation(order, letters)) fail("axes={} must list each of '{}' once", given, letters);
        return order;
    }
    const std::string_view alphabet = std::string_view("abcdefghijkl").substr(0, letters.size());
    for (const std::string_view family : {alphabet, {"ncdhw"}, {"goidhw"}, {"x"}, {"tnc"}, {"ldnc"}, {"ldigo"}}) {
        std::string order = inOrderOf(family, letters);
        if (order.size() == letters.size()) return order;
    }
    fail("the logical order of the axes '{}' is not known; give it with :axes=", letters);
}

}  // namespace

std::string tagPattern(std::string_view tag, std::string_view axisOrder) {
    const std::vector<Token> tokens = tokenise(tag);
    std::string letters;
    for (const Token& token : tokens) {
        if (!token.blockSize.empty()) continue;
        if (letters.find(token.axis) != std::string::npos) fail("the axis {} appears twice", token.axis);
        letters += token.axis;
    }
    const auto blocksOf = [&](char axis, std::size_t from) {
        return std::count_if(tokens.begin() + static_cast<std::ptrdiff_t>(from), tokens.end(),
                             [&](const Token& token) { return token.axis == axis && !token.blockSize.empty(); });
    };

    // The pieces of an axis are numbered from the innermost block, which is the one written last.
    std::vector<std::string> right;
    std::string sizes;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        const Token& token = tokens[at];
        if (token.blockSize.empty()) {
            const auto blocks = blocksOf(token.axis, 0);
            right.push_back(blocks == 0 ? std::string(1, token.axis) : fmt::format("{}{}", token.axis, blocks));
            continue;
        }
        if (letters.find(token.axis) == std::string::npos)
            fail("the block {0}{1} has no axis {1}", token.blockSize, token.axis);
        right.push_back(fmt::format("{}{}", token.axis, blocksOf(token.axis, at + 1)));
        sizes += fmt::format(", {}={}", right.back(), token.blockSize);
    }

    std::vector<std::string> left;
    for (const char axis : logicalOrder(letters, axisOrder)) {
        std::vector<std::string> pieces;
        for (auto piece = blocksOf(axis, 0); piece >= 0; --piece) pieces.push_back(fmt::format("{}{}", axis, piece));
        left.push_back(pieces.size() == 1 ? std::string(1, axis) : fmt::format("({})", join(pieces, " ")));
    }
    return fmt::format("{} -> {}{}", join(left, " "), join(right, " "), sizes);
}

}  // namespace layoutscope
