// Where neighbours share a byte, a table gives all its numbers at once, and whole words such as scales are read in
// runs too. Other fields that lie within bytes are picked one by one. The rest are put together from words.

#include "core/values/field_reader.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/base/wide_vectors.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

/// Rows are read in strips of so many columns. Where a stream runs down the columns, the next row then finds its
/// words still in the cache.
constexpr std::int64_t kStripColumns = 256;

float meaningOf(std::uint64_t field, int bits, DType dtype) {
    if (isFloat(dtype)) return static_cast<float>(valueOf(field, dtype));
    if (formatOf(dtype).kind != NumberKind::Signed) return static_cast<float>(field);
    return static_cast<float>(static_cast<std::int64_t>(field << (64 - bits)) >> (64 - bits));
}

template <std::size_t Each>
void expandEach(std::span<const std::byte> bytes, const float* numbersOfByte, float* numbers) {
    const std::size_t count = bytes.size();
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i)
        std::memcpy(numbers + i * Each, numbersOfByte + static_cast<std::size_t>(bytes[i]) * Each,
                    Each * sizeof(float));
}

void expand(std::span<const std::byte> bytes, const std::vector<float>& numbersOfByte, float* numbers) {
    constexpr std::array kByLog{expandEach<1>, expandEach<2>, expandEach<4>, expandEach<8>};
    kByLog[std::countr_zero(numbersOfByte.size() / 256)](bytes, numbersOfByte.data(), numbers);
}

/// The commonest codes, which shifts unpack a whole vector at a time. Returns how many bytes it took.
LAYOUTSCOPE_WIDE_VECTORS std::size_t expandNibbles(std::span<const std::byte> bytes, float* numbers) {
    using Words = std::int32_t __attribute__((vector_size(32)));
    using Numbers = float __attribute__((vector_size(32)));
    constexpr Words kShifts{0, 4, 8, 12, 16, 20, 24, 28};
    std::size_t done = 0;
#pragma GCC unroll 4
    for (std::int32_t word = 0; done + sizeof word <= bytes.size(); done += sizeof word) {
        std::memcpy(&word, &bytes[done], sizeof word);
        const Numbers eight = __builtin_convertvector((word >> kShifts) & 15, Numbers);
        std::memcpy(numbers + 2 * done, &eight, sizeof eight);
    }
    return done;
}

/// Words are gathered in boxes of up to so many rows and bytes. Rows that are stored transposed share their cache
/// lines.
constexpr std::int64_t kGatheredRows = 16;
constexpr std::int64_t kGatheredRowBytes = 1024;
/// An odd number of cache lines, which spreads a column over the cache.
constexpr std::int64_t kGatheredPitchBytes = kGatheredRowBytes + 64;
constexpr std::int64_t kColumnsAhead = 16;

struct WordBox {
    const std::byte* first = nullptr;
    std::int64_t rows = 1;
    std::int64_t columns = 1;
    std::int64_t rowStride = 0;  ///< These two count words.
    std::int64_t columnStride = 1;
};

/// Puts the little-endian words of each row side by side, and adds `addend` to each.
template <typename Word>
void gatherWords(const WordBox box, std::uint64_t addend, std::byte* out) {
    constexpr std::int64_t kBytes = sizeof(Word);
    const auto gatherColumns = [&](std::int64_t rows) {
        for (std::int64_t column = 0; column < box.columns; ++column) {
            const std::byte* in = box.first + column * box.columnStride * kBytes;
            // Each column lies on another page, where the processor would not look by itself.
            for (std::int64_t row = 0; rows > 1 && column + kColumnsAhead < box.columns && row < rows; row += rows - 1)
                __builtin_prefetch(in + (kColumnsAhead * box.columnStride + row * box.rowStride) * kBytes);
#pragma GCC unroll 4
            for (std::int64_t row = 0; row < rows; ++row) {
                Word word = 0;
                std::memcpy(&word, in + row * box.rowStride * kBytes, kBytes);
                word += static_cast<Word>(addend);
                std::memcpy(out + row * kGatheredPitchBytes + column * kBytes, &word, kBytes);
            }
        }
    };
    box.rows == 1 ? gatherColumns(1) : gatherColumns(box.rows);
}

}  // namespace

FieldReader::FieldReader(Fields fields, Shape shape, std::string_view what)
    : m_fields(std::move(fields)), m_shape(std::move(shape)), m_wordBits(bitsOf(m_fields.words.dtype)) {
    const int bits = m_fields.bits;
    const StoredArray& words = m_fields.words;
    std::vector<std::int64_t>& strides = m_fields.strideBits;
    if (bits < 1 || bits > bitsOf(m_fields.dtype)) fail("its {} cannot be {} bits wide", what, bits);
    if (strides.empty()) {
        m_shape = {elementCount(m_shape)};
        strides = {bits};
    }
    const auto runBits = static_cast<std::int64_t>(m_fields.order.size()) * bits;
    const auto isAligned = [&](std::int64_t stride) { return stride % bits == 0; };
    const bool aligned = std::has_single_bit(static_cast<unsigned>(bits)) && std::ranges::all_of(strides, isAligned);
    if (strides.size() != m_shape.size() || std::ranges::min(strides) < 0 ||
        (m_fields.spareBits != 0 && (runBits > 0 || m_fields.spareBits != m_wordBits % bits)) ||
        (runBits > 0 && !(aligned && std::has_single_bit(m_fields.order.size()))))
        fail("the packing of its {} does not suit the shape {}", what, shapeText(m_shape));

    std::int64_t neededBits = bits;
    for (std::size_t axis = 0; axis < m_shape.size(); ++axis)
        neededBits =
            checkedAdd(neededBits, checkedMultiply(strides[axis], std::max<std::int64_t>(m_shape[axis] - 1, 0)));
    if (runBits > 0) neededBits = ceilDiv(neededBits, runBits) * runBits;
    words.checkFootprint();
    if (elementCount(m_shape) > 0 && ceilDiv(neededBits, m_wordBits - m_fields.spareBits) > elementCount(words.shape)) {
        fail("its {} are {} {}, which is too small for {} numbers of {} bits", what, nameOf(words.dtype),
             shapeText(words.shape), withThousands(elementCount(m_shape)), bits);
    }

    if (m_fields.storedLessOne && m_wordBits % bits == 0) m_wordAddend = lowBits(m_wordBits) / lowBits(bits);
    if (m_fields.storedLessOne && m_wordBits % bits != 0) m_fieldAddend = 1;
    const ElementCoding coding = words.coding();
    m_inBytes = aligned && bits <= 8 && !m_fields.storedLessOne && !coding.bigEndian &&
                coding.pitchBits == m_wordBits &&
                (words.strideElems.empty() || words.strideElems == denseStrides(words.shape));
    for (std::uint64_t field = 0; bits <= 8 && field <= lowBits(bits); ++field)
        m_numbers[field] = meaningOf(field, bits, m_fields.dtype);
    if (!aligned || coding.bigEndian || m_wordBits < 8 || strides.back() != bits || runBits > 8) return;
    if (bits > 8) {
        if (bits == m_wordBits && bits == bitsOf(m_fields.dtype)) m_wideValues.emplace(m_fields.dtype);
        return;
    }
    for (std::uint64_t byte = 0; byte < 256; ++byte) {
        for (int bit = 0; bit < 8; bit += bits)
            m_numbersOfByte.push_back(m_numbers[byte >> reordered(bit) & lowBits(bits)]);
    }
}

void FieldReader::read(SlotRange positions, float* numbers) const {
    const std::int64_t columns = m_shape.back();
    if (positions.size() == 0) return;
    const bool rowsFollow =
        readsWholeWords() && m_shape.size() == 2 && m_fields.strideBits[0] == columns * m_fields.bits;
    if (rowsFollow || positions.begin % columns + positions.size() <= columns) {
        readRun(positions.begin, positions.size(), numbers);
        return;
    }
    const bool alongRows = m_fields.strideBits.back() == m_fields.bits && m_inBytes;
    const std::int64_t stripColumns = alongRows ? columns : kStripColumns;
    for (std::int64_t strip = 0; strip < columns; strip += stripColumns) {
        for (std::int64_t row = positions.begin - positions.begin % columns; row < positions.end; row += columns) {
            const std::int64_t begin = std::max(row + strip, positions.begin);
            const std::int64_t end = std::min({row + strip + stripColumns, row + columns, positions.end});
            if (begin < end) readRun(begin, end - begin, numbers + (begin - positions.begin));
        }
    }
}

float FieldReader::at(std::int64_t position) const {
    float number = 0;
    readRun(position, 1, &number);
    return number;
}

std::vector<CodeBits> FieldReader::placeOf(std::int64_t position) const {
    const StoredArray& words = m_fields.words;
    const ElementCoding coding = words.coding();
    std::vector<CodeBits> place;
    const std::int64_t first = reordered(firstBitOf(position));
    for (std::int64_t bit = first, end = first + m_fields.bits; bit < end; bit += place.back().count) {
        const std::int64_t inWord = bit % m_wordBits;
        const std::int64_t inBytes = coding.bigEndian ? m_wordBits - 8 - inWord / 8 * 8 + inWord % 8 : inWord;
        const std::int64_t stored = words.offsetOf(bit / m_wordBits) * coding.pitchBits + inBytes;
        const std::int64_t byte = floorDiv(stored, 8);
        const std::int64_t firstBit = stored - byte * 8;
        const std::int64_t count = std::min({end - bit, 8 - firstBit, m_wordBits - inWord});
        place.push_back(CodeBits::at(words.data(), byte, static_cast<int>(firstBit), static_cast<int>(count)));
    }
    return place;
}

std::int64_t FieldReader::firstBitOf(std::int64_t position) const {
    std::int64_t bit = 0;
    for (std::size_t axis = m_shape.size(); axis-- > 1; position /= m_shape[axis])
        bit += position % m_shape[axis] * m_fields.strideBits[axis];
    return bit + position * m_fields.strideBits[0];
}

std::int64_t FieldReader::reordered(std::int64_t bit) const {
    if (m_fields.spareBits != 0) return bit + bit / (m_wordBits - m_fields.spareBits) * m_fields.spareBits;
    if (m_fields.order.empty()) return bit;
    const std::int64_t place =
        (bit >> std::countr_zero(static_cast<unsigned>(m_fields.bits))) & (std::ssize(m_fields.order) - 1);
    return bit + (m_fields.order[place] - place) * m_fields.bits;
}

float FieldReader::numberOf(std::uint64_t field) const {
    return m_fields.bits <= 8 ? m_numbers[field] : meaningOf(field, m_fields.bits, m_fields.dtype);
}

void FieldReader::readRun(std::int64_t position, std::int64_t count, float* numbers) const {
    const auto readSingly = m_inBytes ? &FieldReader::readRunFromBytes : &FieldReader::readRunFromWords;
    const std::int64_t bit = firstBitOf(position);
    const int bits = m_fields.bits;
    if (!readsWholeWords() || count * bits < std::int64_t{2} * m_wordBits)
        return (this->*readSingly)(bit, count, numbers);
    const std::int64_t head = (roundUp(bit, m_wordBits) - bit) / bits;
    const std::int64_t wordCount = (count - head) * bits / m_wordBits;
    const std::int64_t done = head + wordCount * m_wordBits / bits;
    if (head > 0) (this->*readSingly)(bit, head, numbers);
    readWords(ceilDiv(bit, m_wordBits), wordCount, numbers + head);
    if (done < count) (this->*readSingly)(bit + done * bits, count - done, numbers + done);
}

void FieldReader::readWords(std::int64_t firstWord, std::int64_t wordCount, float* numbers) const {
    const StoredArray& words = m_fields.words;
    const std::byte* data = words.data();
    const std::int64_t wordBytes = m_wordBits / 8;
    if (m_inBytes)
        return decodeWords({data + firstWord * wordBytes, data + (firstWord + wordCount) * wordBytes}, numbers);

    std::array<std::byte, kGatheredRows * kGatheredPitchBytes> gathered;
    constexpr std::array kByLog{gatherWords<std::uint8_t>, gatherWords<std::uint16_t>, gatherWords<std::uint32_t>,
                                gatherWords<std::uint64_t>};
    const auto gather = kByLog[std::countr_zero(static_cast<unsigned>(wordBytes))];
    const std::int64_t rowWords = words.shape.back();
    const std::int64_t stride = words.strideElems.empty() ? 1 : words.strideElems.back();
    const bool transposed = words.strideElems.size() == 2 && stride != 1;
    const std::int64_t perWord = m_wordBits / m_fields.bits;
    for (std::int64_t word = firstWord, end = firstWord + wordCount; word < end;) {
        const std::int64_t length = std::min(end - word, rowWords - word % rowWords);
        const std::int64_t rows =
            transposed && length == rowWords ? std::min((end - word) / rowWords, kGatheredRows) : 1;
        for (std::int64_t column = 0; column < length; column += kGatheredRowBytes / wordBytes) {
            const std::int64_t count = std::min(kGatheredRowBytes / wordBytes, length - column);
            gather({data + words.offsetOf(word + column) * wordBytes, rows, count,
                    transposed ? words.strideElems[0] : 0, stride},
                   m_wordAddend, gathered.data());
            for (std::int64_t row = 0; row < rows; ++row) {
                decodeWords(std::span(gathered).subspan(row * kGatheredPitchBytes, count * wordBytes),
                            numbers + (word - firstWord + row * rowWords + column) * perWord);
            }
        }
        word += rows * length;
    }
}

void FieldReader::decodeWords(std::span<const std::byte> words, float* numbers) const {
    if (!m_wideValues) {
        const bool areNibbles =
            m_fields.bits == 4 && m_fields.order.empty() && formatOf(m_fields.dtype).kind == NumberKind::Unsigned;
        const std::size_t done = areNibbles ? expandNibbles(words, numbers) : 0;
        return expand(words.subspan(done), m_numbersOfByte, numbers + 2 * done);
    }
    for (std::int64_t i = 0, count = std::ssize(words) * 8 / m_wordBits; i < count; ++i)
        numbers[i] = static_cast<float>((*m_wideValues)(words.data(), i));
}

void FieldReader::readRunFromBytes(std::int64_t bit, std::int64_t count, float* numbers) const {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(m_fields.words.data());
    const std::int64_t stride = m_fields.strideBits.back();
    const std::uint64_t mask = lowBits(m_fields.bits);
    if (stride % std::max<std::int64_t>(std::ssize(m_fields.order) * m_fields.bits, 8) == 0) {
        // All have the same place in their byte.
        const std::int64_t first = reordered(bit);
        const std::int64_t shift = first & 7;
        bytes += first >> 3;
        for (std::int64_t i = 0; i < count; ++i)
            numbers[i] = m_numbers[static_cast<std::uint64_t>(bytes[i * (stride >> 3)] >> shift) & mask];
        return;
    }
    for (std::int64_t i = 0; i < count; ++i, bit += stride) {
        const std::int64_t at = reordered(bit);
        numbers[i] = m_numbers[static_cast<std::uint64_t>(bytes[at >> 3] >> (at & 7)) & mask];
    }
}

void FieldReader::readRunFromWords(std::int64_t bit, std::int64_t count, float* numbers) const {
    const StoredArray& words = m_fields.words;
    const std::byte* data = words.data();
    const ElementCoding coding = words.coding();
    const int wordShift = std::countr_zero(static_cast<unsigned>(m_wordBits));
    const std::int64_t stride = m_fields.strideBits.back();
    const std::uint64_t mask = lowBits(m_fields.bits);
    std::int64_t loaded = -1;
    std::uint64_t word = 0;
    const auto wordAt = [&](std::int64_t number) {
        if (number != loaded)
            word = (loadElement(data, words.offsetOf(number), coding) + m_wordAddend) & lowBits(m_wordBits);
        loaded = number;
        return word;
    };
    for (std::int64_t i = 0; i < count; ++i, bit += stride) {
        const std::int64_t at = reordered(bit);
        const auto skipped = static_cast<int>(at & (m_wordBits - 1));
        std::uint64_t field = wordAt(at >> wordShift) >> skipped;
        for (int taken = m_wordBits - skipped; taken < m_fields.bits; taken += m_wordBits)
            field |= wordAt(loaded + 1) << taken;
        numbers[i] = numberOf((field + m_fieldAddend) & mask);
    }
}

}  // namespace layoutscope
