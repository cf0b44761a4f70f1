#include "core/threads/access_words.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/threads/gluon_count.h"

namespace layoutscope {
namespace {

std::string countedAs(std::int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", withThousands(count), noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

}  // namespace

std::string describeThreads(const ThreadLayout& threads) {
    std::size_t mostOwners = 0;
    std::int64_t unowned = 0;
    for (std::int64_t element = elementCount(threads.shape()); element-- > 0;) {
        mostOwners = std::max(mostOwners, threads.ownersOf(element).size());
        unowned += threads.ownersOf(element).empty() ? 1 : 0;
    }
    std::string text = fmt::format("{} in {}, each with {}", countedAs(threads.threadCount(), "thread"),
                                   countedAs(ceilDiv(threads.threadCount(), threads.lanesPerWarp()), "warp"),
                                   countedAs(threads.registerCount(), "register"));
    if (mostOwners > 1) text += fmt::format("; up to {} copies of an element", mostOwners);
    if (unowned > 0) text += fmt::format("; no thread holds {}", countedAs(unowned, "element"));
    return text;
}

std::string describeLoads(const TileAccess& access) {
    const std::int64_t loads = std::ssize(access.loads());
    if (access.options().ldmatrix) return countedAs(loads, "ldmatrix load") + " a warp, of rows of 16 bytes";
    return fmt::format("{} a thread, of {} ({})", countedAs(loads, "load"),
                       countedAs(ceilDiv(access.vectorBits(), 8), "byte"),
                       countedAs(access.vectorElements(), "element"));
}

std::string describeSectors(const TileAccess& access) {
    std::int64_t wantedBits = 0;
    for (const WarpAccess& each : access.accesses()) {
        std::vector<std::int64_t> slots;
        for (const std::int32_t element : each.firstElements) {
            if (element != ThreadLayout::kNoElement) slots.push_back(access.elementSlots()[element]);
        }
        std::ranges::sort(slots);
        wantedBits += (std::ranges::unique(slots).begin() - slots.begin()) * access.vectorBits();
    }
    const std::int64_t sectors = access.total(&WarpAccess::sectors);
    return fmt::format("{} of 32 bytes in {}, {}% used", countedAs(sectors, "sector"),
                       countedAs(std::ssize(access.accesses()), "access"), 100 * wantedBits / (sectors * 32 * 8));
}

std::string describeBanks(const TileAccess& access) {
    const std::string passes = countedAs(access.total(&WarpAccess::passes), "pass");
    std::string text = access.hasConflicts()
                           ? fmt::format("{}-way conflicts: {} where {} would do", access.worst().ways, passes,
                                         withThousands(access.total(&WarpAccess::phases)))
                           : "no conflicts: " + passes;
    if (access.threads().lanesPerWarp() == kWarpLanes) return text;
    return fmt::format("{} (by NVIDIA's rule for 32 lanes, which is not the rule for these warps of {})", text,
                       access.threads().lanesPerWarp());
}

std::string describeLdmatrix(const TileAccess& access) {
    const std::optional<TileAccess> matrices = withLdmatrix(access);
    if (!matrices) return {};
    return fmt::format("{} a warp; {}", countedAs(std::ssize(matrices->loads()), "load"), describeBanks(*matrices));
}

std::string describeGluon(const TileAccess& access) {
    const std::optional<GluonCount> count = gluonCountOf(access);
    if (!count || count->reason.empty()) return {};
    return fmt::format("Gluon's bank_conflicts gives {}: {}", count->conflicts, count->reason);
}

std::string describeCollision(const Collision& collision) {
    return fmt::format("lanes {} want {} different words of bank {}", numberRanges(lanesIn(collision)), collision.words,
                       collision.bank);
}

std::string describeRemedy(const Remedy& remedy) {
    return remedy.extraBytes == 0 ? remedy.change
                                  : fmt::format("{} ({} more)", remedy.change, countedAs(remedy.extraBytes, "byte"));
}

std::string numberRanges(std::vector<int> numbers) {
    std::ranges::sort(numbers);
    std::vector<std::string> ranges;
    for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
        ranges.push_back(last == first ? std::to_string(numbers[first])
                                       : fmt::format("{}-{}", numbers[first], numbers[last]));
    }
    return join(ranges, ", ");
}

std::vector<int> lanesIn(const Collision& collision) {
    std::vector<int> lanes;
    for (int lane = 0; lane < kWarpLanes; ++lane) {
        if ((collision.lanes >> lane & 1) != 0) lanes.push_back(lane);
    }
    return lanes;
}

std::string describeAccess(const TileAccess& tile, const WarpAccess& access) {
    const std::vector<int>& registers = tile.loads()[access.load];
    return fmt::format("Warp {}, register{} {}: {} in {}, {}", access.warp, registers.size() == 1 ? "" : "s",
                       numberRanges(registers), countedAs(access.passes, "pass"), countedAs(access.phases, "phase"),
                       countedAs(access.sectors, "sector"));
}

}  // namespace layoutscope
