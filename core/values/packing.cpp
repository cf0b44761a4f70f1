#include "core/values/packing.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/io/formats/gguf_blocks.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

std::string cellName(int cellBits) {
    return cellBits == 8 ? "byte" : cellBits == 4 ? "nibble" : cellBits == 2 ? "pair" : "bit";
}

/// Names for the axes before `last`: the rows, and whatever stacks them.
std::vector<std::string> namesEndingIn(std::vector<std::string> last, std::size_t rank) {
    if (last.size() < rank) last.insert(last.begin(), "row");
    for (std::size_t axis = rank - last.size(); axis-- > 0;) last.insert(last.begin(), "d" + std::to_string(axis));
    return last;
}

/// From the longest stride to the shortest.
std::vector<std::size_t> axesByStride(const std::vector<std::int64_t>& strides) {
    std::vector<std::size_t> axes(strides.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, std::greater{}, [&](std::size_t axis) { return strides[axis]; });
    return axes;
}

/// Renumbers the elements of one array for the same array with its axes in another order.
struct Renumbering {
    Shape shape;
    std::vector<std::int64_t> strides;

    [[nodiscard]] std::int64_t operator()(std::int64_t position) const {
        std::int64_t result = 0;
        for (std::size_t axis = shape.size(); axis-- > 1; position /= shape[axis])
            result += position % shape[axis] * strides[axis];
        return shape.empty() ? 0 : result + position * strides[0];
    }
};

/// Between the positions of a weight, and the bits of its Fields' words as the file orders them.
class FieldPlaces {
public:
    FieldPlaces(const Fields& codes, const Shape& shape)
        : m_words(codes.words),
          m_wordBits(bitsOf(m_words.dtype)),
          m_bits(codes.bits),
          m_order(codes.order),
          m_unorder(m_order.size()),
          m_bitOf(codes.strideBits.empty() ? Renumbering{{elementCount(shape)}, {m_bits}}
                                           : Renumbering{shape, codes.strideBits}),
          m_axes(axesByStride(m_bitOf.strides)),
          m_positionStrides(denseStrides(m_bitOf.shape)) {
        for (int i = 0; i < std::ssize(m_order); ++i) m_unorder[m_order[i]] = i;
        const std::vector<std::int64_t> inStream = denseStrides(m_words.shape);
        const std::vector<std::int64_t> inFile = m_words.strideElems.empty() ? inStream : m_words.strideElems;
        const std::vector<std::size_t> axes = axesByStride(inFile);
        m_words.strideElems.clear();
        for (const std::size_t axis : axes) {
            m_toStream.shape.push_back(m_words.shape[axis]);
            m_toStream.strides.push_back(inStream[axis]);
            m_words.strideElems.push_back(inFile[axis]);
        }
        m_toFile = {std::exchange(m_words.shape, m_toStream.shape), inStream};
        const std::vector<std::int64_t> dense = denseStrides(m_words.shape);
        for (std::size_t i = 0; i < axes.size(); ++i) m_toFile.strides[axes[i]] = dense[i];
        if (m_words.strideElems == dense) m_words.strideElems.clear();
    }

    [[nodiscard]] const StoredArray& words() const { return m_words; }

    [[nodiscard]] std::int64_t firstBitOf(std::int64_t position) const {
        const std::int64_t bit = moved(m_bitOf(position), m_order);
        return m_toFile(bit / m_wordBits) * m_wordBits + bit % m_wordBits;
    }

    /// The position whose code has that bit.
    [[nodiscard]] std::optional<std::int64_t> positionAt(std::int64_t bit) const {
        bit = moved(m_toStream(bit / m_wordBits) * m_wordBits + bit % m_wordBits, m_unorder);
        std::int64_t position = 0;
        for (const std::size_t axis : m_axes) {
            const std::int64_t stride = m_bitOf.strides[axis];
            const std::int64_t index = stride > 0 ? std::min(bit / stride, m_bitOf.shape[axis] - 1) : 0;
            position += index * m_positionStrides[axis];
            bit -= index * stride;
        }
        return bit < m_bits ? std::optional(position) : std::nullopt;
    }

private:
    [[nodiscard]] std::int64_t moved(std::int64_t bit, const std::vector<int>& order) const {
        if (order.empty()) return bit;
        const std::int64_t place = bit / m_bits % std::ssize(order);
        return bit + (order[place] - place) * m_bits;
    }

    StoredArray m_words;
    int m_wordBits;
    int m_bits;
    std::vector<int> m_order;
    std::vector<int> m_unorder;
    Renumbering m_bitOf;  ///< In the stream, before m_order moves it.
    std::vector<std::size_t> m_axes;
    std::vector<std::int64_t> m_positionStrides;
    Renumbering m_toStream;  ///< These two number words.
    Renumbering m_toFile;
};

}  // namespace

StoredArray Packing::cells() const {
    const auto cut = [words = words, cellBits = cellBits, sign = cellDType == DType::Int8 ? 1U << (cellBits - 1) : 0](
                         std::int64_t first, std::int64_t count, std::byte* out) {
        const int cellsEach = bitsOf(words.dtype) / cellBits;
        const std::byte* data = words.data();
        const ElementCoding coding = words.coding();
        int inWord = static_cast<int>(first % cellsEach);
        for (std::int64_t i = 0, number = first / cellsEach; i < count; ++number, inWord = 0) {
            const std::uint64_t word = loadElement(data, words.offsetOf(number), coding);
            for (; inWord < cellsEach && i < count; ++inWord)
                out[i++] = static_cast<std::byte>(((word >> inWord * cellBits & ((1U << cellBits) - 1)) ^ sign) - sign);
        }
    };
    return computedArray(cellDType, shape, cut, words.storage);
}

std::int64_t Packing::firstBitOf(std::int64_t cell) const {
    const int wordBits = bitsOf(words.dtype);
    const std::int64_t inWord = cell * cellBits % wordBits;
    const std::int64_t inBytes = words.coding().bigEndian ? wordBits - 8 - inWord / 8 * 8 + inWord % 8 : inWord;
    return words.offsetOf(cell * cellBits / wordBits) * words.coding().pitchBits + inBytes;
}

Packing packingOf(const Fields& codes, const Shape& shape) {
    const auto places = std::make_shared<const FieldPlaces>(codes, shape);
    const int wordBits = bitsOf(codes.words.dtype);
    const auto cellBits = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min({codes.bits, wordBits, 8}))));
    Packing packing{.words = places->words(), .cellBits = cellBits, .shape = places->words().shape};
    if (codes.bits == cellBits && formatOf(codes.dtype).kind == NumberKind::Signed) packing.cellDType = DType::Int8;
    if (codes.bits == 8 && bitsOf(codes.dtype) == 8) packing.cellDType = codes.dtype;

    // One long column of words, as bitsandbytes stores, is easier to read in the weight's rows.
    const std::int64_t words = elementCount(packing.shape);
    if (packing.shape.empty() || (codes.strideBits.empty() && std::ranges::max(packing.shape) == words))
        packing.shape = shape.size() > 1 && words % shape[0] == 0 ? Shape{shape[0], words / shape[0]} : Shape{words};
    std::vector<std::string> lastNames{wordBits > 8 ? "word" : cellName(wordBits)};
    if (wordBits > cellBits) {
        packing.shape.push_back(wordBits / cellBits);
        lastNames.push_back(cellName(cellBits));
    }
    packing.columnAxes = lastNames.size();
    packing.axisNames = namesEndingIn(lastNames, packing.shape.size());
    if (words * wordBits > elementCount(shape) * codes.bits) packing.otherCells = "the padding";
    packing.cellOf = [places, cellBits](std::int64_t position) { return places->firstBitOf(position) / cellBits; };
    packing.positionIn = [places, cellBits](std::int64_t cell) {
        const std::optional<std::int64_t> starting = places->positionAt((cell + 1) * cellBits - 1);
        return starting ? starting : places->positionAt(cell * cellBits);
    };
    return packing;
}

Packing packingOf(const QuantizedBlocks& blocks, const Shape& shape) {
    const GgmlType& type = *blocks.type;
    const int cellBits = blocks.elementAt(0).bits[0].count;
    const int cellsEach = type.blockBytes * 8 / cellBits;
    std::vector<int> cellOfValue(type.blockValues);
    std::vector<int> valueInCell(cellsEach, -1);
    for (const int part : {1, 0}) {
        for (int value = type.blockValues; value-- > 0;) {
            const BlockElement::Bits bits = blocks.elementAt(value).bits[part];
            cellOfValue[value] = static_cast<int>(bits.byte * 8 + bits.first) / cellBits;
            if (bits.count > 0) valueInCell[cellOfValue[value]] = value;
        }
    }
    Packing packing{.words = {.storage = blocks.bytes, .shape = {std::ssize(blocks.bytes->bytes())}},
                    .cellBits = cellBits,
                    .cellDType = type.codeBits == 8 ? DType::Int8 : DType::UInt8,
                    .shape = shape,
                    .axisNames = namesEndingIn({"block", cellName(cellBits)}, shape.size() + 1),
                    .columnAxes = 2,
                    .otherCells = type.name.starts_with("IQ") && type.codeBits < 4
                                      ? "the block's scales, its signs, or the high bits of its code book entries"
                                      : "the block's scales"};
    packing.shape.back() /= type.blockValues;
    packing.shape.push_back(cellsEach);
    packing.cellOf = [cellOfValue, cellsEach](std::int64_t position) {
        const std::int64_t values = std::ssize(cellOfValue);
        return position / values * cellsEach + cellOfValue[position % values];
    };
    packing.positionIn = [valueInCell, values = type.blockValues](std::int64_t cell) {
        const int value = valueInCell[cell % std::ssize(valueInCell)];
        return value < 0 ? std::nullopt : std::optional(cell / std::ssize(valueInCell) * values + value);
    };
    return packing;
}

}  // namespace layoutscope
