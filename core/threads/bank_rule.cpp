#include "core/threads/bank_rule.h"

#include <algorithm>

namespace layoutscope {
namespace {

constexpr int kWordBytes = 4;
constexpr int kSectorSize = 32;

/// Whether each lane has the address of the lane whose number differs in this bit.
bool lanesPairUp(const LaneAddresses& addresses, int bit) {
    for (int lane = 0; lane < kWarpLanes; ++lane) {
        const std::int64_t other = addresses[lane ^ bit];
        if (addresses[lane] >= 0 && other >= 0 && addresses[lane] != other) return false;
    }
    return true;
}

/// Whether no lane from `first` up to this one wants the same piece of so many bytes.
bool isFirstToWant(const LaneAddresses& addresses, int first, int lane, int bytes) {
    const std::int64_t begin = addresses[lane] / bytes * bytes;
    return std::none_of(addresses.begin() + first, addresses.begin() + lane,
                        [&](std::int64_t other) { return other >= begin && other < begin + bytes; });
}

}  // namespace

void countPasses(WarpAccess& access, const LaneAddresses& addresses, int bytes, bool ldmatrix) {
    const int words = std::max(bytes / kWordBytes, 1);
    const bool halved = words > 1 && !ldmatrix && (lanesPairUp(addresses, 1) || lanesPairUp(addresses, 2));
    const int lanesPerPhase = kWarpLanes / words * (halved ? 2 : 1);
    access.lanesPerPhase = lanesPerPhase;
    for (int first = 0; first < kWarpLanes; first += lanesPerPhase) {
        // Aligned loads meet in all of their banks or in none, so each is counted at its first bank.
        std::array<Collision, kBankCount> banks{};
        for (int lane = first; lane < first + lanesPerPhase; ++lane) {
            if (addresses[lane] < 0) continue;
            Collision& bank = banks[addresses[lane] / kWordBytes % kBankCount];
            bank.lanes |= std::uint32_t{1} << lane;
            if (isFirstToWant(addresses, first, lane, kWordBytes)) ++bank.words;
            if (isFirstToWant(addresses, 0, lane, kSectorSize)) ++access.sectors;
        }
        const int passes = std::ranges::max(banks, {}, &Collision::words).words;
        access.phases += passes > 0 ? 1 : 0;
        access.passes += passes;
        access.ways = std::max(access.ways, passes);
        for (int bank = 0; bank < kBankCount; ++bank) {
            if (banks[bank].words > 1) access.collisions.push_back({bank, banks[bank].words, banks[bank].lanes});
        }
    }
}

std::vector<PhaseBanks> banksOf(const TileAccess& tile, const WarpAccess& access) {
    const int banksEach = std::max(tile.vectorBits() / 8 / kWordBytes, 1);
    const auto wordOf = [&](int lane) {
        return tile.elementSlots()[access.firstElements[lane]] * bitsOf(tile.dtype()) / 8 / kWordBytes;
    };
    std::vector<PhaseBanks> phases;
    for (int first = 0; first < kWarpLanes; first += access.lanesPerPhase) {
        PhaseBanks phase{first, first + access.lanesPerPhase - 1};
        for (int lane = first; lane <= phase.lastLane; ++lane) {
            if (access.firstElements[lane] == ThreadLayout::kNoElement) continue;
            phase.banks.resize(kBankCount / banksEach);
            std::vector<PhaseBanks::Lanes>& passes = phase.banks[wordOf(lane) % kBankCount / banksEach];
            const auto same =
                std::ranges::find(passes, wordOf(lane), [&](const auto& pass) { return wordOf(pass[0]); });
            (same == passes.end() ? passes.emplace_back() : *same).push_back(lane);
        }
        if (!phase.banks.empty()) phases.push_back(std::move(phase));
    }
    return phases;
}

}  // namespace layoutscope
