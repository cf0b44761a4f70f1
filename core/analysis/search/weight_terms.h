#pragma once

#include "core/analysis/search/mend.h"
#include "core/values/block_grid.h"
#include "core/values/quantised.h"

namespace layoutscope::search {

/// A quantised weight of any scheme as terms that can be replaced one at a time. Nothing is decoded until it is read.
/// value = (level − offset) · scale, or level · scale + offset.
struct WeightTerms {
    /// The terms of some blocks, and the arithmetic.
    struct Blocks {
        std::int64_t first = 0;
        std::vector<float> scales;
        std::vector<float> zeros;
        std::vector<float> biases;

        [[nodiscard]] float valueOf(float level, std::int64_t number) const {
            return (level - zeros[number - first]) * scales[number - first] + biases[number - first];
        }
    };

    Values levels;  ///< Their steps are the gaps between levels.
    Shape block;    ///< As in Quantisation.
    Values scales;  ///< These two have one element for each block.
    Values offsets;
    Scheme scheme;
    std::shared_ptr<const Storage> storage;  ///< Of the codes.
    bool addsOffsets = false;
    int wholeBits = 0;  ///< If the levels are the codes, and those are integers: their width. Otherwise zero.
    bool isSigned = false;
    std::shared_ptr<const std::vector<std::int64_t>> groups;  ///< Of each column; null if they are in order.
    std::optional<Values> slack;                              ///< What each step has beyond its gap times its scale.

    /// Throws as quantisedOf() does. Empty for a scheme with both zero points and biases.
    [[nodiscard]] static std::optional<WeightTerms> of(const Quantised& weight);
    /// Throws if an edit does not suit the weight. @pre These are the terms of `weight`.
    [[nodiscard]] WeightTerms mended(const Quantised& weight, std::span<const Mend> mends) const;

    /// Empty if the slice cuts through some blocks of an axis that has several, or through a group index.
    [[nodiscard]] std::optional<WeightTerms> sliced(std::size_t axis, std::int64_t begin, std::int64_t length) const;

    [[nodiscard]] const Shape& shape() const { return levels.shape(); }
    [[nodiscard]] Values values() const;
    /// As values().read(), without its check that the file is unchanged.
    void decode(SlotRange positions, float* out, float* steps) const;
    [[nodiscard]] Blocks readBlocks(SlotRange numbers) const;
    /// From the lowest to the highest number of the blocks that the positions are in.
    [[nodiscard]] SlotRange blocksOf(SlotRange positions) const;
    /// Calls `visit(begin, end, blockNumber)` as BlockGrid::forEachRun() does, following any groups.
    template <typename Visit>
    void forEachRun(SlotRange range, const Visit& visit) const {
        if (!groups) {
            grid().forEachRun(range, visit);
            return;
        }
        const std::int64_t columns = shape().back();
        std::int64_t column = range.begin % columns;
        std::int64_t first = range.begin / columns * scales.shape().back();
        for (std::int64_t i = 0; i < range.size(); ++i) {
            visit(i, i + 1, first + (*groups)[column]);
            if (++column < columns) continue;
            column = 0;
            first += scales.shape().back();
        }
    }

    /// Whether each row has several blocks, all its own.
    [[nodiscard]] bool hasGroups() const;
    /// These two keep the scheme in step. Empty groups are in order. There must be as many blocks as before.
    void setGroups(std::vector<std::int64_t> ofColumns);
    void setBlock(const Shape& extents);

private:
    [[nodiscard]] BlockGrid grid() const;
};

/// Numbers of the same shape as `source`.
[[nodiscard]] Values derivedFrom(const Values& source, Values::Decoder decoder);

}  // namespace layoutscope::search
