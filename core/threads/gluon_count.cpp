#include "core/threads/gluon_count.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/layout/pasted/triton_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/threads/spellings.h"

namespace layoutscope {
namespace {

/// Whether every load of `width` elements takes its registers in one order, as the bits of their numbers count up.
bool keepsRegisterOrder(const TileAccess& tile, std::size_t width) {
    const std::vector<int>& first = tile.loads().front();
    for (std::size_t place = 1; place < width; place *= 2) {
        const int bit = first[place] ^ first[0];
        for (const std::vector<int>& registers : tile.loads()) {
            for (std::size_t i = 0; i < registers.size(); ++i) {
                if (!isPowerOfTwo(bit) || ((registers[i] & bit) != 0) != ((i & place) != 0)) return false;
            }
        }
    }
    return true;
}

}  // namespace

std::optional<GluonCount> gluonCountOf(const TileAccess& tile) {
    constexpr int kRowBytes = 4 * kBankCount;
    const int bits = bitsOf(tile.dtype());
    if (tile.options().ldmatrix || tile.options().widestVectorBytes != AccessOptions{}.widestVectorBytes || bits < 8 ||
        tile.threads().lanesPerWarp() != kWarpLanes || !isTritonText(tile.threads().text()) ||
        linearText(tile.memory()).empty())
        return std::nullopt;
    int width = tile.vectorElements();
    while (!keepsRegisterOrder(tile, width)) width /= 2;
    const int bytes = width * bits / 8;

    // Both layouts are linear, so one phase stands for all.
    std::map<std::int64_t, std::set<std::int64_t>> rowsOfColumn;
    for (int lane = 0; lane < std::min(kWarpLanes, kRowBytes / bytes); ++lane) {
        const std::int64_t address = tile.valueOf(TileKey::Offset, Owner{lane, 0}) * bits / 8;
        rowsOfColumn[address % kRowBytes / bytes].insert(address / kRowBytes);
    }
    const auto ways = static_cast<int>(rowsOfColumn.begin()->second.size());
    if (ways == tile.worst().ways) return GluonCount{ways - 1, {}};
    return GluonCount{ways - 1, width < tile.vectorElements() ? "it assumes a narrower load"
                                : bytes < 4                   ? "it misses lanes that want different bytes of one bank"
                                                              : "it does not merge the phases of lanes that pair up"};
}

}  // namespace layoutscope
