#pragma once

#include <vector>

#include "core/analysis/explain/explain.h"
#include "core/analysis/measure/sampling.h"

namespace layoutscope::search {

/// Elements of the reference in random order, so that any first few are a sample too. If most of the reference is one
/// value, the others get more than their share.
struct Sample {
    std::vector<Index> indices;
    std::vector<double> values;
    double mode = 0;       ///< The most common value.
    double modeShare = 0;  ///< Of the whole reference.
    double centre = 0;     ///< The median, or a dominant value nearer to zero, as after a ReLU. Never a mask.
    double spread = 0;     ///< The mean distance of the other values from it.
    double rms = 0;
};

/// What every step of one explain() works from: the two tensors made dense, the options and a sample.
struct SearchInput {
    SearchInput(const Tensor& referenceTensor, const Suspect& suspect, const ExplainOptions& explainOptions,
                const PassControl& passControl);

    [[nodiscard]] const Shape& shape() const { return reference.shape(); }
    [[nodiscard]] SlotValues slots(const ByteReading& reading) const { return {bytes, reading}; }
    /// The dtypes and byte orders that the suspect may have, likeliest first, all from offset 0.
    [[nodiscard]] std::vector<ByteReading> readings() const;
    void throwIfStopped() const;

    Tensor reference;  ///< Plain and dense.
    SlotValues referenceValues;
    StoredArray bytes;  ///< Of the suspect.
    bool labelled;
    Layout claimed;  ///< What the suspect says its layout is, for the reference's shape.
    ExplainOptions options;
    PassControl control;
    Sample sample;
};

}  // namespace layoutscope::search
