#include "core/io/formats/printed_digits.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace layoutscope {
namespace {

/// The shortest text that identifies a float32 has up to 8 or 9 digits, and lies within half its step of it.
constexpr int kUsualFloat32Digits = 8;
constexpr int kMostFloat32Digits = 9;
constexpr double kHalfFloat32Step = 0x1p-24;

/// No integer type reaches this, so a number past it with an exponent is a rounded float.
constexpr double kBeyondIntegers = 0x1p64;

double halfOfDecimalPlace(std::int64_t decimals) {
    return 0.5 * std::pow(10.0, static_cast<double>(-decimals));
}

}  // namespace

void PrintedDigits::Tally::add(std::int64_t digits) {
    most = std::max(most, digits);
    sum += digits;
}

void PrintedDigits::add(std::string_view word, double number) {
    if (number == 0 || !std::isfinite(number) || !std::ranges::any_of(word, isDigit)) return;
    std::int64_t significant = 0;
    std::int64_t decimals = 0;
    bool pastPoint = false;
    std::size_t at = 0;
    for (; at < word.size() && toLower(word[at]) != 'e'; ++at) {
        pastPoint = pastPoint || word[at] == '.';
        if (!isDigit(word[at])) continue;
        significant += significant > 0 || word[at] != '0' ? 1 : 0;
        decimals += pastPoint ? 1 : 0;
    }
    const bool hasExponent = at < word.size();
    if (hasExponent) {
        const std::string_view exponent = word.substr(at + 1);
        decimals -= parseInteger(exponent.substr(exponent.starts_with('+') ? 1 : 0)).value_or(0);
    }
    m_decimals.add(decimals);
    m_significant.add(significant);
    ++m_count;
    m_allWhole = m_allWhole && number == std::trunc(number) && (!hasExponent || std::abs(number) <= kBeyondIntegers);
}

PrintedRounding PrintedDigits::rounding() const {
    if (m_allWhole) return {};
    const auto zerosLeftOut = [&](const Tally& tally) { return m_count * tally.most - tally.sum; };
    const std::int64_t leftOut = std::min(zerosLeftOut(m_decimals), zerosLeftOut(m_significant));
    // Chance ends one number in ten with a zero, but most float32 values need fewer than 9 digits.
    const bool shortestFloat32 = (m_significant.most == kUsualFloat32Digits && leftOut > 0) ||
                                 (m_significant.most == kMostFloat32Digits && 2 * leftOut > m_count);
    // NumPy also cuts such text off at a last decimal.
    if (shortestFloat32) return {.absolute = halfOfDecimalPlace(m_decimals.most), .relative = kHalfFloat32Step};
    if (leftOut == zerosLeftOut(m_decimals)) return {.absolute = halfOfDecimalPlace(m_decimals.most)};
    return {.relative = halfOfDecimalPlace(m_significant.most - 1)};
}

}  // namespace layoutscope
