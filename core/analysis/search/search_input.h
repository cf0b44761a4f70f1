#pragma once

#include <vector>

#include "core/analysis/explain/explain.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/search/changes/changed_values.h"

namespace layoutscope::search {

inline constexpr std::int64_t kSearchSample = 2048;
/// A layout may be this many times as long as the suspect, which then holds only its start.
inline constexpr std::int64_t kMostShortfall = 4;

[[nodiscard]] bool differOnlyInSign(DType a, DType b);

/// What every step of one search works from: the two tensors made dense, the options and a sample.
struct SearchInput {
    SearchInput(const Values& values, const Suspect& suspect, const ExplainOptions& explainOptions,
                const PassControl& passControl);

    /// The same with further changes to the reference. It reports no progress.
    [[nodiscard]] SearchInput after(const Changes& more) const;

    [[nodiscard]] const Shape& shape() const { return reference.shape(); }
    [[nodiscard]] SlotValues slots(const ByteReading& reading) const { return {bytes, reading}; }
    /// The same, with what the file says of their storage if this is the reading that it gives.
    [[nodiscard]] Values otherUnder(const ByteReading& reading) const;
    /// The dtypes and byte orders that the suspect may have, likeliest first, all from offset 0.
    [[nodiscard]] std::vector<ByteReading> readings() const;
    /// Those of them that would be no fault: little-endian, and true to any label.
    [[nodiscard]] std::vector<ByteReading> faultlessReadings() const;
    /// A mapping under each usual dtype of its width, since a misread that keeps the order finds the same places.
    [[nodiscard]] std::vector<Transform> placementsLike(const Transform& found) const;
    /// Whether slots that are `spacing` apart could be parts of wider floats, whose upper bytes keep their order.
    [[nodiscard]] bool picksFromWider(const ByteReading& reading, std::int64_t spacing) const;
    /// Whether it is the label's dtype, or one that programs usually write and that could be mistaken for the label.
    [[nodiscard]] bool isUsual(DType dtype) const;
    [[nodiscard]] bool contradictsLabel(DType dtype) const { return labelled && dtype != bytes.dtype; }
    /// What is left of the bytes after the layout; negative if they end early.
    [[nodiscard]] std::int64_t spareBytes(const Layout& layout, const ByteReading& reading) const {
        return slots(reading).byteCount() - bytesFor(reading.dtype, layout.slotCount());
    }
    /// The faults that a reading is, and one for a size that does not fit.
    [[nodiscard]] int flawsOf(const Layout& layout, const ByteReading& reading) const;
    void throwIfStopped() const;

    Values original;
    std::shared_ptr<const Changes> changes;  ///< Null if there are none.
    ChangedValues changed;
    Values reference;            ///< The usual values of that, or else the original.
    SlotValues referenceValues;  ///< The same, made dense.
    StoredArray bytes;           ///< Of the suspect.
    Values other;                ///< The same, as they are labelled.
    bool labelled;
    Layout claimed;  ///< What the suspect says its layout is, for the reference's shape.
    ExplainOptions options;
    PassControl control;
    Sample sample;
    std::vector<Span> spans;  ///< Of the sample; empty if none is open.
    /// As it is labelled, the suspect mostly holds the reference's very values. No misreading or scale would do that.
    bool isMostlyExact = false;
};

}  // namespace layoutscope::search
