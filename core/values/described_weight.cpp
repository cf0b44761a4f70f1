// The one decoder of every Quantisation. It reads a range's codes, then the scales of just the blocks that the range
// touches, so it holds nothing that grows with the tensor but a group index.

#include <algorithm>
#include <cmath>

#include "core/base/fail.h"
#include "core/base/wide_vectors.h"
#include "core/values/block_grid.h"
#include "core/values/field_reader.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

/// A code may be clamped by a step when its zero point or its scale was rounded.
constexpr double kClampedSteps = 1;
constexpr double kNearestSteps = 0.51;
/// A file need not say that GPTQ moved its rounding errors into later columns, so a few values may always be so far
/// off.
constexpr double kCarriedStepsPerBit = 0.5;
constexpr double kFewestCarriedSteps = 2;
/// Where errors are known to be carried, those beyond this are looked at, so that codes that were cut off still fail.
constexpr double kUncarriedSteps = 0.75;
/// NNCF's scale estimation clips by up to 3 steps at 4 bits on MiniLM, and GPTQ may come on top.
constexpr double kFittedStepsPerBit = 2;
/// A bias in 32-bit codes takes its step from the scales of its layer, not from its own range. It must still be as
/// fine as so many bits over the whole vector.
constexpr int kFewestBiasBits = 6;
/// The gaps of NF4 and of bitsandbytes' FP4 widen towards the ends, about as those of a float with two fraction bits.
constexpr double kCodeBookRelativeStep = 0.25;
/// A scale that was rounded down also narrows the gaps near zero, so its rounding counts for at least this level.
constexpr float kLeastScaledLevel = 0.1F;

/// For each code, the wider of the gaps to the levels on either side of its own.
std::vector<float> gapsOf(const std::vector<float>& levels) {
    std::vector<float> gaps;
    for (const float level : levels) {
        float below = level;
        float above = level;
        for (const float other : levels) {
            if (other < level && (below == level || other > below)) below = other;
            if (other > level && (above == level || other < above)) above = other;
        }
        gaps.push_back(std::max(level - below, above - level));
    }
    return gaps;
}

void checkBook(const std::vector<float>& book, const Fields& codes) {
    if (book.empty()) return;
    if (codes.bits > 8 || formatOf(codes.dtype).kind != NumberKind::Unsigned || book.size() != 1U << codes.bits)
        fail("a code book of {} levels does not suit codes of {} bits", book.size(), codes.bits);
}

class DescribedWeight final : public Quantised {
public:
    explicit DescribedWeight(const Quantisation& description)
        : m_description(description),
          m_blockCounts(description.blockCounts()),
          m_codes(description.codes, description.shape, "codes"),
          m_scales(description.scales, m_blockCounts, "scales"),
          m_gaps(gapsOf(description.codeBook)),
          m_scaleGaps(gapsOf(description.scaleBook)),
          m_spacing(description.codes.dtype),
          m_grid(description.shape, description.shape) {
        checkBook(description.codeBook, description.codes);
        checkBook(description.scaleBook, description.scales);
        if (description.zeros) m_zeros.emplace(*description.zeros, m_blockCounts, "zero points");
        if (description.biases) m_biases.emplace(*description.biases, m_blockCounts, "biases");
        if (const auto& second = description.secondScale) {
            const std::int64_t blocks = elementCount(m_blockCounts);
            m_blocksEach = second->blocksEach > 0 ? std::min(second->blocksEach, blocks) : blocks;
            m_secondScales.emplace(second->scales, Shape{ceilDiv(blocks, m_blocksEach)}, "second scales");
        }
        if (description.groupIndex) readGroupIndex();
        m_grid = isFlat() ? BlockGrid({elementCount(description.shape)},
                                      {std::min(description.block[0], elementCount(description.shape))})
                          : BlockGrid(description.shape, boxOfScale());
        m_scales.storage().verifyChecksum();
        for (const auto* reader : {&m_zeros, &m_biases, &m_secondScales}) {
            if (*reader) (*reader)->storage().verifyChecksum();
        }
    }

    [[nodiscard]] Values part(WeightPart which) const override {
        const auto self = std::static_pointer_cast<const DescribedWeight>(shared_from_this());
        const Quantisation& described = m_description;
        if (which == WeightPart::Values) {
            return {described.shape, scheme(), self, described.codes.words.storage,
                    [self](SlotRange range, float* values, float* steps) { self->decode(range, values, steps); }};
        }
        if (which == WeightPart::Codes) {
            return {described.shape, described.codes.dtype, described.codes.words.storage,
                    [self](SlotRange range, float* codes, float*) { self->m_codes.read(range, codes); }};
        }
        const float Block::* member = which == WeightPart::Scales ? &Block::scale
                                      : m_biases                  ? &Block::bias
                                                                  : &Block::zero;
        return {m_blockCounts, DType::Float32, described.scales.words.storage,
                [self, member](SlotRange range, float* numbers, float*) {
                    std::ranges::transform(self->readBlocks(range), numbers, member);
                }};
    }

    [[nodiscard]] QuantisedElement elementAt(std::int64_t position) const override {
        const Block block = readBlocks(blocksOf({position, position + 1}))[0];
        const float code = m_codes.at(position);
        const std::vector<float>& book = m_description.codeBook;
        const float level = book.empty() ? code : book[static_cast<std::size_t>(code)];
        return {code, level, block.zero, block.scale, block.bias, block.valueOf(level), m_codes.placeOf(position)};
    }

    [[nodiscard]] Values scaleOfEach() const override {
        const auto self = std::static_pointer_cast<const DescribedWeight>(shared_from_this());
        return {m_description.shape, DType::Float32, m_description.scales.words.storage,
                [self](SlotRange range, float* scales, float*) {
                    self->forEachBlock(range, [&](std::int64_t begin, std::int64_t end, const Block& block) {
                        std::fill(scales + begin, scales + end, block.scale);
                    });
                }};
    }

    [[nodiscard]] Shape blockShape() const override {
        if (!isFlat()) return m_groups.empty() ? boxOfScale() : Shape{};
        Shape box(m_description.shape.size(), 1);
        box.back() = m_description.block[0];
        return m_description.shape.back() % box.back() == 0 ? box : Shape{};
    }

    [[nodiscard]] Packing packing() const override { return packingOf(m_description.codes, m_description.shape); }
    [[nodiscard]] const Quantisation* description() const override { return &m_description; }

private:
    struct Block {
        float scale = 1;
        float zero = 0;
        float bias = 0;
        float scaleGap = 0;  ///< To the next scale that could be stored, if scales are codes.

        [[nodiscard]] float valueOf(float level) const { return (level - zero) * scale + bias; }
    };

    [[nodiscard]] bool isFlat() const { return m_description.block.size() != m_description.shape.size(); }

    /// Leaves m_groups empty if the index only says what the blocks do.
    void readGroupIndex() {
        const Shape& shape = m_description.shape;
        if (isFlat() || shape.empty() || elementCount(m_description.block) != m_description.block.back())
            fail("a group index needs blocks that lie along the last axis");
        const FieldReader index(*m_description.groupIndex, {shape.back()}, "group indices");
        index.storage().verifyChecksum();
        bool inOrder = true;
        for (std::int64_t column = 0; column < shape.back(); ++column) {
            const float group = index.at(column);
            if (std::isnan(group) || group < 0 || group >= static_cast<float>(m_blockCounts.back()))
                fail("its group index puts column {} in group {}, but there are {} groups", column, group,
                     m_blockCounts.back());
            m_groups.push_back(static_cast<std::int64_t>(group));
            inOrder = inOrder && m_groups.back() == column / m_description.block.back();
        }
        if (inOrder) m_groups.clear();
    }

    /// The smallest box, on a regular grid, that holds all the values of any one scale.
    [[nodiscard]] Shape boxOfScale() const {
        Shape box = m_description.shape;
        if (isFlat()) return box;
        for (std::size_t axis = 0; axis < box.size() - (m_groups.empty() ? 0 : 1); ++axis)
            box[axis] = std::min(box[axis], m_description.block[axis]);
        return box;
    }

    [[nodiscard]] Scheme scheme() const {
        const Fields& codes = m_description.codes;
        const DType scaleDType = m_description.scales.dtype;
        Scheme scheme{.name = m_description.name,
                      .block = boxOfScale(),
                      .bits = std::min(m_description.rangeBits > 0 ? m_description.rangeBits : codes.bits, 8),
                      .usualSteps = kClampedSteps,
                      .groupOfColumn = m_groups};
        if (!m_description.codeBook.empty()) {
            scheme.relativeStep = kCodeBookRelativeStep;
        } else if (isFloat(codes.dtype)) {
            scheme.relativeStep = m_spacing.relative;
            if (bitsOf(scaleDType) > 8) scheme.usualSteps = kNearestSteps;
        } else if (codes.bits == 32) {
            scheme.block = m_description.shape;
            scheme.bits = kFewestBiasBits;
        } else {
            scheme.evenLevels = true;
            // A faint channel's scale is subnormal in float16, and its codes multiply that rounding.
            if (scaleDType == DType::Float16 && !m_description.secondScale)
                scheme.leastStep = Spacing(scaleDType).least / 2 * (1 << scheme.bits);
            scheme.outlierSteps = std::max(kCarriedStepsPerBit * scheme.bits, kFewestCarriedSteps);
        }
        if (m_description.carriesErrors) {
            scheme.carriesErrors = true;
            scheme.takesNearestLevels = false;
            scheme.usualSteps = kUncarriedSteps;
            scheme.outlierSteps = std::max(scheme.outlierSteps, kFewestCarriedSteps);
        }
        if (m_description.fitsScales) {
            scheme.outlierSteps = kFittedStepsPerBit * scheme.bits;
            scheme.evenLevels = false;  // A block's gain is then the quantiser's own choice.
        }
        if (!m_scaleGaps.empty()) scheme.sharedLargest = widestScaleGap() * static_cast<float>(1 << scheme.bits) / 4;
        for (std::int64_t i = 0; m_description.leastScaleShare > 0 && i < elementCount(m_blockCounts); ++i) {
            const float least = m_description.leastScaleShare * std::abs(m_scales.at(i));
            if (std::isfinite(least))
                scheme.sharedLargest = std::max(scheme.sharedLargest, least * static_cast<float>(1 << scheme.bits) / 2);
        }
        if (scaleDType == DType::Float8E4M3Fn && isFloat(codes.dtype)) {
            // So narrow a scale is soon subnormal, and the largest level multiplies its rounding.
            const double rounding = Spacing(scaleDType).least / 2 * valueOf(highestBits(codes.dtype), codes.dtype);
            scheme.leastStep =
                std::abs(withSecondScale(static_cast<float>(rounding), m_secondScales ? m_secondScales->at(0) : 1));
        }
        return scheme;
    }

    /// Of scales that are themselves codes. A block whose scale is below a few of these may be far off.
    [[nodiscard]] float widestScaleGap() const {
        float second = m_secondScales ? 0 : 1;
        for (std::int64_t i = 0; m_secondScales && i * m_blocksEach < elementCount(m_blockCounts); ++i)
            second = std::max(second, std::abs(m_secondScales->at(i)));
        return std::ranges::max(m_scaleGaps) * second;
    }

    [[nodiscard]] float withSecondScale(float scale, float second) const {
        const std::optional<SecondScale>& how = m_description.secondScale;
        return how ? (how->divides ? scale / second : scale * second) + static_cast<float>(how->offset) : scale;
    }

    /// Calls `visit(begin, end, blockNumber)` as BlockGrid::forEachRun() does, following any group index.
    template <typename Visit>
    void forEachRun(SlotRange range, const Visit& visit) const {
        if (m_groups.empty()) {
            m_grid.forEachRun(range, visit);
            return;
        }
        m_grid.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t row) {
            const std::int64_t* group = m_groups.data() + (range.begin + begin) % std::ssize(m_groups);
            for (std::int64_t i = begin; i < end; ++i) visit(i, i + 1, row * m_blockCounts.back() + *group++);
        });
    }

    /// From the lowest to the highest number of the blocks that the positions are in.
    [[nodiscard]] SlotRange blocksOf(SlotRange positions) const {
        SlotRange blocks{elementCount(m_blockCounts), 0};
        forEachRun(positions, [&](std::int64_t, std::int64_t, std::int64_t number) {
            blocks = {std::min(blocks.begin, number), std::max(blocks.end, number + 1)};
        });
        return blocks;
    }

    [[nodiscard]] std::vector<Block> readBlocks(SlotRange numbers) const {
        std::vector<Block> blocks(numbers.size());
        std::vector<float> stored(numbers.size());
        const auto readInto = [&](const FieldReader& reader, float Block::* member) {
            reader.read(numbers, stored.data());
            for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i].*member = stored[i];
        };
        readInto(m_scales, &Block::scale);
        if (m_zeros) readInto(*m_zeros, &Block::zero);
        if (m_biases) readInto(*m_biases, &Block::bias);
        const std::vector<float>& book = m_description.scaleBook;
        float second = 1;
        for (std::int64_t i = 0; i < numbers.size(); ++i) {
            Block& block = blocks[i];
            const std::int64_t number = numbers.begin + i;
            if (m_secondScales && (i == 0 || number % m_blocksEach == 0))
                second = m_secondScales->at(number / m_blocksEach);
            if (!book.empty()) {
                block.scaleGap = m_scaleGaps[static_cast<std::size_t>(block.scale)] * std::abs(second);
                block.scale = book[static_cast<std::size_t>(block.scale)];
            }
            block.scale = withSecondScale(m_description.scalesDivide ? 1 / block.scale : block.scale, second);
            block.zero += static_cast<float>(m_description.zeroPoint);
        }
        return blocks;
    }

    /// Turns codes into levels, and writes the gap around each unless `gaps` is null.
    void toLevels(std::int64_t count, float* codes, float* gaps) const {
        const std::vector<float>& book = m_description.codeBook;
        const auto relative = static_cast<float>(m_spacing.relative);
        const auto least = static_cast<float>(m_spacing.least);
        for (std::int64_t i = 0; book.empty() && gaps != nullptr && i < count; ++i)
            gaps[i] = std::max(binadeOf(codes[i]) * relative, least);
        for (std::int64_t i = 0; !book.empty() && i < count; ++i) {
            const auto code = static_cast<int>(codes[i]);
            if (gaps != nullptr) gaps[i] = m_gaps[code];
            codes[i] = book[code];
        }
    }

    /// Calls `visit(begin, end, block)` for each run of the range that lies in one block.
    template <typename Visit>
    void forEachBlock(SlotRange range, const Visit& visit) const {
        if (range.size() == 0) return;
        const SlotRange numbers = blocksOf(range);
        const std::vector<Block> blocks = readBlocks(numbers);
        forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t number) {
            visit(begin, end, blocks[number - numbers.begin]);
        });
    }

    LAYOUTSCOPE_WIDEST_VECTORS __attribute__((flatten)) void decode(SlotRange range, float* values,
                                                                    float* steps) const {
        m_codes.read(range, values);
        const bool gapsAreOne = m_description.codeBook.empty() && !isFloat(m_description.codes.dtype);
        if (!gapsAreOne) toLevels(range.size(), values, steps);
        forEachBlock(range, [&](std::int64_t begin, std::int64_t end, const Block block) {
            for (std::int64_t i = begin; steps != nullptr && i < end; ++i)
                steps[i] = (gapsAreOne ? 1 : steps[i]) * std::abs(block.scale);
            for (std::int64_t i = begin; steps != nullptr && block.scaleGap > 0 && i < end; ++i)
                steps[i] += std::max(std::abs(values[i]), kLeastScaledLevel) * block.scaleGap / 2;
            for (std::int64_t i = begin; i < end; ++i) values[i] = block.valueOf(values[i]);
        });
    }

    Quantisation m_description;
    Shape m_blockCounts;
    FieldReader m_codes;
    FieldReader m_scales;
    std::optional<FieldReader> m_zeros;
    std::optional<FieldReader> m_biases;
    std::optional<FieldReader> m_secondScales;
    std::int64_t m_blocksEach = 1;       ///< Share a second scale.
    std::vector<std::int64_t> m_groups;  ///< Of each column.
    std::vector<float> m_gaps;           ///< Of the code book.
    std::vector<float> m_scaleGaps;      ///< Of the scales' book.
    Spacing m_spacing;                   ///< Of the codes.
    BlockGrid m_grid;                    ///< Of the blocks; of the rows, if there are m_groups.
};

}  // namespace

std::shared_ptr<const Quantised> quantisedOf(const Quantisation& quantisation) {
    if (elementCount(quantisation.shape) == 0) fail("it is quantised, but has no elements");
    return std::make_shared<const DescribedWeight>(quantisation);
}

}  // namespace layoutscope
