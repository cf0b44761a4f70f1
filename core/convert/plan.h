#pragma once

// What the CPU and the GPU execute. A plan knows nothing of layouts or their names: it is a few nests of loops, and
// each point of a nest is one slot of the result.

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "core/convert/conversion.h"

namespace layoutscope {

/// Strides count elements.
struct Loop {
    std::int64_t extent = 1;
    std::int64_t targetStride = 0;  ///< Positive.
    std::int64_t sourceStride = 0;  ///< Any sign, or zero.
};

/// start + Σ steps[l]·i[l], over the counters i of a nest's loops.
struct LinearForm {
    std::int64_t start = 0;
    std::vector<std::int64_t> steps;

    [[nodiscard]] std::int64_t at(const Index& point) const {
        return std::inner_product(point.begin(), point.end(), steps.begin(), start);
    }
};

/// A point is padding unless 0 <= position < limit.
struct Bound {
    LinearForm position;
    std::int64_t limit = 0;
};

/// The part of a source offset that is not linear: lists, swizzles, reflections, blocks that do not divide each other.
struct OffsetTable {
    static constexpr std::int64_t kPadding = std::numeric_limits<std::int64_t>::min();

    LinearForm entry;  ///< Inside `offsets` at every point of the nest.
    std::shared_ptr<const std::vector<std::int64_t>> offsets;
};

/// The point i writes slot targetStart + Σ targetStride·i. It is padding if a bound or a table says so; otherwise it
/// reads the element at sourceStart + Σ sourceStride·i + Σ table offsets, counted from StoredArray::data().
/// The source offset of a padding point may lie outside the source.
struct Nest {
    /// At least one, by falling target stride. None has extent 1, unless it is the only one or the nest is a slice.
    /// The last one's target stride is usually 1, but not always.
    std::vector<Loop> loops;
    std::int64_t targetStart = 0;  ///< Counted from the first slot of the planned range.
    std::int64_t sourceStart = 0;
    std::vector<Bound> bounds;
    std::vector<OffsetTable> tables;  ///< No two depend on the same loop.

    [[nodiscard]] std::int64_t pointCount() const;
    /// The definition above, for one point. Empty for padding.
    [[nodiscard]] std::optional<std::int64_t> sourceOffsetAt(const Index& point) const;
    /// The same nest with one loop narrowed to [begin, end).
    [[nodiscard]] Nest slice(std::size_t loop, std::int64_t begin, std::int64_t end) const;
    /// Drops loops of extent 1, and joins neighbours that continue each other on both sides and in every form.
    void mergeLoops();
    /// One line, for people.
    [[nodiscard]] std::string text() const;
};

/// The most entries that the tables of one nest hold together.
inline constexpr std::int64_t kMaxTableEntries = std::int64_t{1} << 20;

/// Visits nests that together write each slot of `range` exactly once. They come one at a time, so that the tables of
/// an irregular conversion never fill memory. Most conversions need one nest, and no table.
void forEachNest(const Conversion& conversion, SlotRange range, const std::function<void(const Nest&)>& visit);

/// Plans a conversion once, for a caller that asks for one range of it after another.
class KeptPlan {
public:
    /// As the function above. A conversion that needs many nests or large tables is still planned range by range.
    void forEachNest(const Conversion& conversion, SlotRange range, const std::function<void(const Nest&)>& visit);

private:
    [[nodiscard]] bool isFor(const Conversion& conversion) const;

    std::optional<Layout> m_source;
    std::optional<Layout> m_target;
    StoredArray m_stored;                      ///< Without its storage.
    std::optional<std::vector<Nest>> m_nests;  ///< Of all slots. Empty if they are too large to keep.
};

/// The same for all slots of `target`, from a row-major buffer in the layout `source`. It needs no data.
void forEachNest(const Layout& source, const Layout& target, const std::function<void(const Nest&)>& visit);

}  // namespace layoutscope
