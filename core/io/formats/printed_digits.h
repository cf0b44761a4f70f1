#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "core/io/listing.h"

namespace layoutscope {

/// Works out from a text's numbers how they were rounded for printing.
///
/// A printer keeps a fixed count of decimals or of significant digits, and may leave out zeros at the end. The reading
/// under which fewer zeros were left out wins. "12.25 0.03 7.5" lacks 1 zero as two decimals and 5 as four digits, so
/// its numbers are within 0.005. On a tie it is decimals, which allow less.
class PrintedDigits {
public:
    /// `word` is how `number` is written, with a decimal point.
    void add(std::string_view word, double number);

    /// Zero if all numbers are whole.
    [[nodiscard]] PrintedRounding rounding() const;

private:
    /// Decimals or significant digits, over the numbers that are not zero.
    struct Tally {
        void add(std::int64_t digits);

        std::int64_t most = std::numeric_limits<std::int64_t>::min();
        std::int64_t sum = 0;
    };

    Tally m_decimals;
    Tally m_significant;
    std::int64_t m_count = 0;
    bool m_allWhole = true;
};

}  // namespace layoutscope
