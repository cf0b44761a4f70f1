// Read the wrong way round, a value's fraction becomes its exponent. So nearly all values have an ordinary size in the
// right order, and about a quarter in the wrong one.

#include "core/io/formats/bfloat16_order.h"

#include <bitset>
#include <cstdint>

namespace layoutscope {
namespace {

/// With so many different values, a tensor speaks for itself.
constexpr std::int64_t kEnoughValues = 16;

/// From 2^-40 to 2^24.
bool hasOrdinarySize(unsigned highByte, unsigned lowByte) {
    const int exponent = static_cast<int>((highByte & 0x7F) << 1 | lowByte >> 7) - 127;
    return exponent >= -40 && exponent < 24;
}

/// Counts different values. Those whose two bytes are equal, such as zero, read the same either way and are left out.
struct Votes {
    std::int64_t values = 0;
    std::int64_t ordinaryIfLittle = 0;
    std::int64_t ordinaryIfBig = 0;

    [[nodiscard]] std::optional<std::endian> winner() const {
        const auto wins = [&](std::int64_t own, std::int64_t other) {
            return values > 0 && 8 * own >= 7 * values && 3 * other <= 2 * values;
        };
        if (wins(ordinaryIfLittle, ordinaryIfBig)) return std::endian::little;
        return wins(ordinaryIfBig, ordinaryIfLittle) ? std::optional(std::endian::big) : std::nullopt;
    }
};

Votes votesOf(std::string_view bytes) {
    constexpr std::int64_t kMostValues = 256;
    Votes votes;
    std::bitset<1 << 16> seen;
    for (std::size_t at = 0; at + 1 < bytes.size() && votes.values < kMostValues; at += 2) {
        const unsigned first = static_cast<std::uint8_t>(bytes[at]);
        const unsigned second = static_cast<std::uint8_t>(bytes[at + 1]);
        if (first == second || seen[first << 8 | second]) continue;
        seen[first << 8 | second] = true;
        ++votes.values;
        votes.ordinaryIfLittle += hasOrdinarySize(second, first) ? 1 : 0;
        votes.ordinaryIfBig += hasOrdinarySize(first, second) ? 1 : 0;
    }
    return votes;
}

}  // namespace

std::vector<std::optional<std::endian>> bfloat16OrdersOf(const std::vector<std::string_view>& tensors) {
    std::vector<Votes> each;
    Votes all;
    for (const std::string_view bytes : tensors) {
        const Votes& votes = each.emplace_back(votesOf(bytes));
        if (!votes.winner()) continue;
        all.values += votes.values;
        all.ordinaryIfLittle += votes.ordinaryIfLittle;
        all.ordinaryIfBig += votes.ordinaryIfBig;
    }
    std::vector<std::optional<std::endian>> orders;
    for (const Votes& votes : each) {
        const std::optional<std::endian> own = votes.winner();
        if (votes.values == 0) {
            orders.emplace_back(std::endian::big);
        } else if (own && votes.values >= kEnoughValues) {
            orders.push_back(own);
        } else {
            orders.push_back(!own || own == all.winner() ? all.winner() : std::nullopt);
        }
    }
    return orders;
}

}  // namespace layoutscope
