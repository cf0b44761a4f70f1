#include "tests/support/random_conversion.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/layout/catalog.h"
#include "core/layout/stage.h"
#include "core/layout/strides.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

struct Piece {
    std::string name;
    std::int64_t extent;
};

std::string randomOrder(Random& random, const Piece& piece, const std::vector<Piece>& all) {
    if (random.chance(8)) return "[::-1]";
    if (random.chance(6) && piece.extent > 0 && piece.extent <= 20) {
        std::vector<std::string> list(piece.extent);
        for (std::int64_t element = 0; element < piece.extent; ++element) list[element] = std::to_string(element);
        std::ranges::shuffle(list, random.engine());
        return "[" + join(list, ",") + "]";
    }
    if (!std::has_single_bit(static_cast<std::uint64_t>(piece.extent)) || !random.chance(15)) return {};
    std::string keys;
    for (const Piece& key : {random.pick(all), random.pick(all)}) {
        if (key.name != piece.name && (keys.empty() || random.chance(30))) keys += "^" + key.name;
    }
    return keys;
}

std::string randomPattern(Random& random, const Shape& shape) {
    constexpr std::array kBlocks = {1, 2, 2, 3, 4, 4, 6, 8, 8, 16, 16, 32};
    std::string left;
    std::string sizes;
    std::vector<Piece> pieces;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t count = random.chance(60) ? 1 : random.between(2, 3);
        const std::int64_t unsized = random.chance(75) ? 0 : random.between(0, count - 1);
        const std::size_t first = pieces.size();
        std::int64_t product = 1;
        left += "(";
        for (std::int64_t at = 0; at < count; ++at) {
            pieces.push_back({fmt::format("x{}_{}", axis, at), at == unsized ? 1 : random.pick(kBlocks)});
            product *= pieces.back().extent;
            left += pieces.back().name + " ";
            if (at != unsized) sizes += fmt::format(", {}={}", pieces.back().name, pieces.back().extent);
        }
        left += ")";
        pieces[first + unsized].extent = ceilDiv(shape[axis], product);
    }
    if (!pieces.empty() && random.chance(8)) pieces.push_back(random.pick(pieces));
    if (random.chance(85)) std::ranges::shuffle(pieces, random.engine());
    std::string right = "(";
    for (const Piece& piece : pieces) {
        right += piece.name + randomOrder(random, piece, pieces) + (random.chance(65) ? ") (" : " ");
    }
    return fmt::format("{} -> {}){}", left, right, sizes);
}

std::string randomBorder(Random& random, const std::vector<std::string>& names) {
    std::string text = fmt::format("pad:mode={}", random.pick(std::array{"constant", "reflect", "replicate"}));
    for (const std::string& name : names) {
        if (random.chance(50)) text += fmt::format(",{}={}+{}", name, random.between(0, 2), random.between(0, 3));
    }
    return text;
}

/// With gaps, and some that are negative. A few interleave, and a few of those give elements the same slot.
std::string randomStrides(Random& random, const Shape& shape) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random.engine());
    std::vector<std::string> strides(shape.size());
    std::int64_t span = 1;
    for (const std::size_t axis : order) {
        const std::int64_t stride = random.chance(25) ? random.between(0, span) : span + random.between(0, 2);
        strides[axis] = std::to_string(random.chance(15) ? -stride : stride);
        span += stride * std::max<std::int64_t>(shape[axis] - 1, 0);
    }
    return "strides:" + join(strides, ",") + (random.chance(20) ? ",start=5" : "");
}

std::string randomName(Random& random) {
    if (random.chance(15)) return fmt::format("FRACTAL_Z:groups={}", random.between(2, 4));
    return random.pick(builtInCatalog()).name;
}

/// The same slots as a view: permuted, reversed or gapped axes, over storage of exactly the size needed.
void scatter(Random& random, StoredArray& stored, std::int64_t& firstOffset, std::int64_t& span) {
    if (random.chance(30)) std::ranges::shuffle(stored.shape, random.engine());
    std::vector<std::size_t> order(stored.shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random.engine());
    stored.strideElems.resize(order.size());
    span = 1;
    for (const std::size_t axis : order) {
        const std::int64_t stride = random.chance(5) ? 0 : span + (random.chance(20) ? random.between(1, 3) : 0);
        const bool reversed = stored.coding().pitchBits > 4 && random.chance(10);
        stored.strideElems[axis] = reversed ? -stride : stride;
        span += stride * (stored.shape[axis] - 1);
        if (reversed) firstOffset += stride * (stored.shape[axis] - 1);
    }
}

std::shared_ptr<Buffer> randomBytes(Random& random, std::int64_t size) {
    auto buffer = std::make_shared<Buffer>(size);
    for (std::byte& byte : buffer->writable()) byte = static_cast<std::byte>(random.engine()());
    return buffer;
}

Tensor randomSource(Random& random, const Layout& layout, DType dtype) {
    StoredArray stored{.dtype = dtype,
                       .shape = layout.deviceShape(),
                       .bigEndian = random.chance(10),
                       .bytePerNibble = random.chance(40)};
    std::int64_t firstOffset = 0;
    std::int64_t span = layout.slotCount();
    if (span > 0 && random.chance(25)) scatter(random, stored, firstOffset, span);
    const std::int64_t misalignment = random.chance(30) ? random.between(1, 15) : 0;
    stored.offsetBytes = misalignment + firstOffset * stored.coding().pitchBits / 8;
    stored.storage = randomBytes(random, misalignment + ceilDiv(span * stored.coding().pitchBits, 8));
    return {stored, layout};
}

}  // namespace

Shape randomShape(Random& random, std::int64_t maxElements) {
    constexpr std::array kExtents = {1,  1,  2,  2,  3,  3,  3,  4,  4,  5,  6,   7,   8,   9,   12,
                                     15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 100, 128, 257, 512, 1031};
    for (;;) {
        Shape shape(random.pick(std::array{0, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 4, 4, 4, 5, 5}));
        for (std::int64_t& extent : shape) extent = random.chance(1) ? 0 : random.pick(kExtents);
        const std::int64_t count = elementCount(shape);
        if (count <= maxElements && (count * 20 >= maxElements || random.chance(5))) return shape;
    }
}

Layout randomLayout(Random& random, const Shape& shape, DType dtype, std::int64_t maxSlots) {
    Layout layout = Layout::plain(shape);
    std::string chain;
    for (int stages = random.pick(std::array{1, 1, 1, 1, 2, 2, 3}), tries = 0; stages > 0 && tries < 50; ++tries) {
        const std::int64_t kind = random.between(0, 9);
        std::string stage = kind < 3 ? randomName(random) : randomPattern(random, layout.deviceShape());
        if (kind == 9) stage = randomBorder(random, layout.stages().back().output.names);
        if (kind == 8) stage = randomStrides(random, layout.deviceShape());
        try {
            const Layout longer = Layout::make(chain + stage, shape, dtype);
            if (longer.slotCount() > maxSlots || sharesSlots(longer)) continue;
            layout = longer;
            chain += stage + " | ";
            --stages;
        } catch (const LayoutError&) {
            continue;  // It does not suit the shape; draw another.
        }
    }
    return layout;
}

Tensor randomTensor(Random& random, const Layout& layout, DType dtype) {
    return {{.storage = randomBytes(random, bytesFor(dtype, layout.slotCount())),
             .dtype = dtype,
             .shape = layout.deviceShape()},
            layout};
}

Conversion randomConversion(Random& random, std::int64_t maxElements) {
    const Shape shape = randomShape(random, maxElements);
    const DType from = random.pick(kDTypes).dtype;
    const DType to = random.chance(45) ? from : random.pick(kDTypes).dtype;
    const auto layoutOrPlain = [&](DType dtype, int plainPercent) {
        return random.chance(plainPercent) ? Layout::plain(shape)
                                           : randomLayout(random, shape, dtype, 16 * maxElements);
    };
    const Layout sourceLayout = layoutOrPlain(from, 50);
    Conversion conversion{randomSource(random, sourceLayout, from), layoutOrPlain(to, 15), to};
    conversion.cast.saturate = random.chance(25);
    if (random.chance(12)) {
        conversion.cast.rescale = {random.pick(std::array{1.0, 0.5, -3.0, 1.0 / 255, 1e30}),
                                   random.pick(std::array{0.0, 0.5, -128.0})};
    }
    if (random.chance(60)) conversion.fillBits = random.engine()() & lowBits(bitsOf(to));
    return conversion;
}

SlotRange randomRange(Random& random, const Conversion& conversion) {
    const std::int64_t slots = conversion.layout.slotCount();
    if (slots == 0 || random.chance(50)) return conversion.allSlots();
    std::int64_t begin = random.between(0, slots - 1);
    if (bitsOf(conversion.dtype) == 4) begin -= begin % 2;
    return {begin, random.between(begin + 1, slots)};
}

std::string describe(const Conversion& conversion) {
    const StoredArray& stored = conversion.source.stored();
    const Rescale rescale = conversion.cast.rescale.value_or(Rescale{});
    return fmt::format("{} {} as '{}' (stored {}, strides {}, offset {}{}{}) to {} '{}', fill {:#x}{}{}",
                       nameOf(stored.dtype), shapeText(conversion.source.shape()), conversion.source.layout().text(),
                       shapeText(stored.shape), shapeText(stored.strideElems), stored.offsetBytes,
                       stored.bigEndian ? ", big-endian" : "", stored.bytePerNibble ? ", byte per nibble" : "",
                       nameOf(conversion.dtype), conversion.layout.text(), conversion.fillBits,
                       conversion.cast.saturate ? ", saturating" : "",
                       conversion.cast.rescale ? fmt::format(", x*{} + {}", rescale.scale, rescale.bias) : "");
}

}  // namespace layoutscope
