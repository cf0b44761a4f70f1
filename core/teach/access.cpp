#include "core/teach/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/teach/steps.h"
#include "core/tensor/blank_array.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope::teach {
namespace {

constexpr std::int64_t kWarp = 32;
constexpr std::int64_t kTile = 16;
constexpr std::int64_t kMostChannels = 1024;

Footprint footprintOf(const std::vector<Index>& elements, int pitchBits,
                      const std::function<std::int64_t(const Index&)>& offsetOf) {
    std::map<std::int64_t, std::bitset<Footprint::kLineBytes>> lines;
    for (const Index& element : elements) {
        const std::int64_t firstBit = offsetOf(element) * pitchBits;
        for (std::int64_t byte = floorDiv(firstBit, 8); byte * 8 < firstBit + pitchBits; ++byte) {
            const std::int64_t line = floorDiv(byte, Footprint::kLineBytes) * Footprint::kLineBytes;
            lines[line].set(byte - line);
        }
    }
    Footprint footprint;
    for (const auto& [firstByte, wanted] : lines) {
        footprint.lines.push_back({firstByte, wanted});
        footprint.wantedBytes += static_cast<std::int64_t>(wanted.count());
        const std::uint64_t bits = wanted.to_ullong();
        for (int byte = 0; byte < Footprint::kLineBytes; byte += Footprint::kBankBytes) {
            const std::uint64_t rest = bits >> byte;
            if (byte % Footprint::kSectorBytes == 0 && (rest & lowBits(Footprint::kSectorBytes)) != 0)
                ++footprint.sectors;
            const std::int64_t bank = (firstByte + byte) / Footprint::kBankBytes & (Footprint::kBanks - 1);
            if ((rest & lowBits(Footprint::kBankBytes)) != 0) ++footprint.wordsInBank[bank];
        }
    }
    return footprint;
}

}  // namespace

std::vector<Index> Access::elementsAround(const Index& inside, const Shape& shape) const {
    Index first = inside;
    Shape box = extents;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        first[axis] -= first[axis] % extents[axis];
        box[axis] = std::min(extents[axis], shape[axis] - first[axis]);
    }
    std::vector<Index> elements;
    for (std::int64_t position = 0; position < elementCount(box); ++position) {
        Index& element = elements.emplace_back(unflatten(box, position));
        std::ranges::transform(element, first, element.begin(), std::plus{});
    }
    return elements;
}

std::vector<Access> usualAccesses(const Conversion& conversion) {
    const std::vector<std::string> names = logicalAxisNames(conversion.source.layout(), conversion.layout);
    const Shape& shape = conversion.layout.shape();
    if (elementCount(shape) == 0) return {};
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) axes.push_back(axis);
    }
    std::vector<Access> accesses;
    const auto add = [&](const std::string& title, const std::string& sentence,
                         std::initializer_list<std::pair<std::size_t, std::int64_t>> lengths) {
        accesses.push_back({title, sentence, Shape(shape.size(), 1)});
        for (const auto& [axis, length] : lengths) accesses.back().extents[axis] = std::min(length, shape[axis]);
    };
    const auto addTile = [&](std::size_t rows, std::size_t columns) {
        add(fmt::format("Tile of {} × {}", names[rows], names[columns]),
            fmt::format("One tile of up to {0} × {0} over {1} and {2}, as a matrix unit loads it", kTile, names[rows],
                        names[columns]),
            {{rows, kTile}, {columns, kTile}});
    };

    const auto channels = std::ranges::find_if(axes, [&](std::size_t axis) { return names[axis] == "c"; });
    if (channels != axes.end() && shape.size() > 2) {
        add("Channels of a pixel",
            shape[*channels] > kMostChannels ? fmt::format("Up to {} channels of one pixel", kMostChannels)
                                             : "All channels of one pixel, as a convolution reads them",
            {{*channels, kMostChannels}});
    }
    if (axes.size() >= 2) addTile(axes[axes.size() - 2], axes.back());
    if (axes.size() >= 4) addTile(axes[0], axes[1]);
    if (axes.size() >= 2) {
        const std::size_t rows = axes[axes.size() - 2];
        add("8 rows × 16 bytes",
            fmt::format("Up to 8 rows along {}, each 16 bytes of {} along {}, as ldmatrix reads them", names[rows],
                        nameOf(conversion.dtype), names[axes.back()]),
            {{rows, 8}, {axes.back(), 16 * 8 / bitsOf(conversion.dtype)}});
    }
    for (std::size_t at = axes.size(); at-- > 0;) {
        const std::string& name = names[axes[at]];
        add("Warp along " + name, "One warp, whose threads read neighbours along " + name, {{axes[at], kWarp}});
    }
    if (axes.empty()) add("One element", "The only element", {});
    return accesses;
}

int Footprint::bankPasses() const {
    return std::ranges::max(wordsInBank);
}

int Footprint::fewestBankPasses() const {
    return static_cast<int>(ceilDiv(std::reduce(wordsInBank.begin(), wordsInBank.end()), kBanks));
}

Footprint sourceFootprint(const Conversion& conversion, const std::vector<Index>& elements) {
    const Tensor& source = conversion.source;
    const StoredArray stored = asAddressed(source.stored());
    return footprintOf(elements, stored.coding().pitchBits,
                       [&](const Index& element) { return stored.offsetOf(source.layout().slotOf(element)); });
}

Footprint resultFootprint(const Conversion& conversion, const std::vector<Index>& elements) {
    return footprintOf(elements, bitsOf(conversion.dtype),
                       [&](const Index& element) { return conversion.layout.slotOf(element); });
}

}  // namespace layoutscope::teach
