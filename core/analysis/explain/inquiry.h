#pragma once

#include <random>
#include <vector>

#include "core/analysis/explain/explain.h"
#include "core/analysis/explain/slots.h"

namespace layoutscope {

/// Elements of the reference in random order, so that any first few are a sample too. If most of the reference is one
/// value, the others get more than their share.
struct Sample {
    std::vector<Index> indices;
    std::vector<double> values;
    double mode = 0;       ///< The most common value.
    double modeShare = 0;  ///< Of the whole reference.
    double centre = 0;     ///< The median, or a dominant value nearer to zero, as after a ReLU.
    double spread = 0;     ///< The mean distance of the other values from it.
    double rms = 0;
};

/// The two tensors of one explain(), made dense.
struct Inquiry {
    Inquiry(const Tensor& referenceTensor, const Suspect& suspect, const ExplainOptions& explainOptions,
            const PassControl& passControl);

    [[nodiscard]] const Shape& shape() const { return reference.shape(); }
    [[nodiscard]] Slots slots(const Reading& reading) const { return {bytes, reading}; }
    /// The error that the caller allows at a slot under this reading.
    [[nodiscard]] double allowanceAt(const Reading& reading, std::int64_t slot) const;
    /// The dtypes and byte orders that the suspect may have, likeliest first, all from offset 0.
    [[nodiscard]] std::vector<Reading> readings() const;
    void throwIfStopped() const;

    Tensor reference;  ///< Plain and dense.
    Slots referenceValues;
    StoredArray bytes;  ///< Of the suspect.
    bool labelled;
    Layout claimed;  ///< What the suspect says its layout is, for the reference's shape.
    ExplainOptions options;
    PassControl control;
    Sample sample;
};

/// Distinct positions in random order, spread over [0, total): all of them if there are at most `count`.
[[nodiscard]] std::vector<std::int64_t> drawPositions(std::int64_t total, std::int64_t count);

/// All values if there are at most `count`, else a random choice. Those that are not finite are left out. Sorted.
[[nodiscard]] std::vector<double> sortedSample(const Slots& slots, std::int64_t count);

/// The value that is most common in `sorted`, and how often it occurs.
[[nodiscard]] std::pair<double, std::int64_t> modeOf(const std::vector<double>& sorted);

}  // namespace layoutscope
