// Each type's loops are made from its description. With its groups unrolled, every offset and shift is a constant, and
// the loop over a group becomes a few vector instructions. Types with a table or a code book are slower, since they
// look their levels up. All arithmetic is float32, and gives the same values as the gguf package.

#include "core/io/formats/gguf_blocks.h"

#include <algorithm>
#include <span>

#include "core/base/wide_vectors.h"
#include "core/io/formats/gguf_book_blocks.h"
#include "core/io/formats/gguf_even_blocks.h"
#include "core/io/formats/gguf_table_blocks.h"

namespace layoutscope {
namespace {

using namespace ggml;
using enum BlockOutput;

template <typename Description, int BlockValues, int BlockBytes, BlockOutput Wanted>
LAYOUTSCOPE_WIDE_VECTORS __attribute__((flatten)) void decodeBlocks(const std::uint8_t* __restrict blocks,
                                                                    std::int64_t count, float* __restrict out) {
    constexpr int kGroupValues = Description::kGroupValues;
    for (; count > 0; --count, blocks += BlockBytes, out += BlockValues) {
        const Description block{blocks};
#pragma GCC unroll 16
        for (int n = 0; n < BlockValues / kGroupValues; ++n) {
            const auto group = block.group(n);
#pragma omp simd
            for (int i = 0; i < kGroupValues; ++i) {
                out[n * kGroupValues + i] = Wanted == Values  ? group.value(i)
                                            : Wanted == Steps ? group.step(i)
                                                              : real(group.codes[i]);
            }
        }
    }
}

template <typename Description>
BlockElement elementOf(const std::uint8_t* block, int index) {
    const auto group = Description{block}.group(index / Description::kGroupValues);
    const int i = index % Description::kGroupValues;
    BlockElement element{.code = group.codes[i],
                         .level = group.level(i),
                         .scale = group.scale,
                         .zero = group.zero,
                         .minimum = group.minimum};
    const auto bitsAt = [block](Place place) {
        return BlockElement::Bits{place.byte - block, place.shift, place.width};
    };
    if constexpr (requires { group.codes.high; }) {
        element.bits = {bitsAt(group.codes.low.place(i)), bitsAt(group.codes.high.place(i))};
    } else {
        element.bits[0] = bitsAt(group.codes.place(i));
    }
    return element;
}

template <typename Description, int BlockValues, int BlockBytes>
constexpr GgmlType blockType(std::uint32_t code, std::string_view name, int codeBits, int scaleValues,
                             bool hasMinimum = false) {
    return {.code = code,
            .name = name,
            .blockValues = BlockValues,
            .blockBytes = BlockBytes,
            .codeBits = codeBits,
            .scaleValues = scaleValues,
            .hasMinimum = hasMinimum,
            .decoders = {decodeBlocks<Description, BlockValues, BlockBytes, Values>,
                         decodeBlocks<Description, BlockValues, BlockBytes, Steps>,
                         decodeBlocks<Description, BlockValues, BlockBytes, Codes>},
            .element = elementOf<Description>};
}

constexpr bool kWithMinimum = true;

// The codes that are missing were retired.
constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "F32", 1, 4, DType::Float32},
    {1, "F16", 1, 2, DType::Float16},
    blockType<Q4OrQ5<4, false>, 32, 18>(2, "Q4_0", 4, 32),
    blockType<Q4OrQ5<4, true>, 32, 20>(3, "Q4_1", 4, 32, kWithMinimum),
    blockType<Q4OrQ5<5, false>, 32, 22>(6, "Q5_0", 5, 32),
    blockType<Q4OrQ5<5, true>, 32, 24>(7, "Q5_1", 5, 32, kWithMinimum),
    blockType<Q8<2>, 32, 34>(8, "Q8_0", 8, 32),
    blockType<Q8<4>, 32, 36>(9, "Q8_1", 8, 32),
    blockType<Q2K, 256, 84>(10, "Q2_K", 2, 16, kWithMinimum),
    blockType<Q3K, 256, 110>(11, "Q3_K", 3, 16),
    blockType<Q4KOrQ5K<4>, 256, 144>(12, "Q4_K", 4, 32, kWithMinimum),
    blockType<Q4KOrQ5K<5>, 256, 176>(13, "Q5_K", 5, 32, kWithMinimum),
    blockType<Q6K, 256, 210>(14, "Q6_K", 6, 16),
    blockType<Q8K, 256, 292>(15, "Q8_K", 8, 256),
    blockType<IQ2XXS, 256, 66>(16, "IQ2_XXS", 2, 32),
    blockType<IQ2XS, 256, 74>(17, "IQ2_XS", 2, 16),
    blockType<IQ3XXS, 256, 98>(18, "IQ3_XXS", 3, 32),
    blockType<IQ1S, 256, 50>(19, "IQ1_S", 1, 32),
    blockType<IQ4NL, 32, 18>(20, "IQ4_NL", 4, 32),
    blockType<IQ3S, 256, 110>(21, "IQ3_S", 3, 32),
    blockType<IQ2S, 256, 82>(22, "IQ2_S", 2, 16),
    blockType<IQ4XS, 256, 136>(23, "IQ4_XS", 4, 32),
    {24, "I8", 1, 1, DType::Int8},
    {25, "I16", 1, 2, DType::Int16},
    {26, "I32", 1, 4, DType::Int32},
    {27, "I64", 1, 8, DType::Int64},
    {28, "F64", 1, 8, DType::Float64},
    blockType<IQ1M, 256, 56>(29, "IQ1_M", 1, 8),
    {30, "BF16", 1, 2, DType::BFloat16},
    blockType<TQ1, 256, 54>(34, "TQ1_0", 2, 256),
    blockType<TQ2, 256, 66>(35, "TQ2_0", 2, 256),
    blockType<MxFp4, 32, 17>(39, "MXFP4", 4, 32),
    blockType<NvFp4, 64, 36>(40, "NVFP4", 4, 16),
    blockType<Q1, 128, 18>(41, "Q1_0", 1, 128),
    blockType<Q2, 64, 18>(42, "Q2_0", 2, 64),
});

const std::uint8_t* blockAt(const QuantizedBlocks& blocks, std::int64_t number) {
    return reinterpret_cast<const std::uint8_t*>(blocks.bytes->bytes().data()) + number * blocks.type->blockBytes;
}

/// @pre There are outer scales.
float outerScaleOf(const QuantizedBlocks& blocks, std::int64_t number) {
    const std::int64_t blockCount = std::ssize(blocks.bytes->bytes()) / blocks.type->blockBytes;
    return blocks.outerScales[number / (blockCount / std::ssize(blocks.outerScales))];
}

}  // namespace

const GgmlType* findGgmlType(std::uint32_t code) {
    const auto* type = std::ranges::find(kGgmlTypes, code, &GgmlType::code);
    return type == kGgmlTypes.end() ? nullptr : type;
}

void QuantizedBlocks::decode(BlockOutput wanted, std::int64_t firstBlock, std::int64_t count, float* out) const {
    type->decoders[static_cast<std::size_t>(wanted)](blockAt(*this, firstBlock), count, out);
    if (outerScales.empty() || wanted == Codes) return;
    for (std::int64_t block = 0; block < count; ++block) {
        const float factor = outerScaleOf(*this, firstBlock + block);
        for (float& value : std::span(out + block * type->blockValues, type->blockValues))
            value *= wanted == Steps ? std::abs(factor) : factor;
    }
}

void QuantizedBlocks::decodeValues(BlockOutput wanted, std::int64_t first, std::int64_t count, float* out) const {
    constexpr int kMostBlockValues = 256;
    const int size = blockValues();
    for (std::int64_t done = 0; done < count;) {
        const std::int64_t position = first + done;
        const std::int64_t skipped = position % size;
        const std::int64_t left = count - done;
        if (skipped == 0 && left >= size) {
            decode(wanted, position / size, left / size, out + done);
            done += left / size * size;
        } else {
            std::array<float, kMostBlockValues> block;
            decode(wanted, position / size, 1, block.data());
            done = std::copy_n(&block[skipped], std::min(size - skipped, left), out + done) - out;
        }
    }
}

StoredArray QuantizedBlocks::storedBytes(Shape shape) const {
    if (!shape.empty()) shape.back() = shape.back() / type->blockValues * type->blockBytes;
    return {.storage = bytes, .shape = shape};
}

BlockElement QuantizedBlocks::elementAt(std::int64_t position) const {
    const std::int64_t block = position / type->blockValues;
    BlockElement element = type->element(blockAt(*this, block), static_cast<int>(position % type->blockValues));
    for (BlockElement::Bits& bits : element.bits) bits.byte += block * type->blockBytes;
    if (!outerScales.empty()) element.scale *= outerScaleOf(*this, block);
    return element;
}

int QuantizedBlocks::blockValues() const {
    return type->blockValues;
}

}  // namespace layoutscope
