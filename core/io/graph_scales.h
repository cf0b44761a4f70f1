#pragma once

// How graph formats quantise a constant: (code − zero point) · scale, by tensor, along an axis or in blocks along one.

#include <array>
#include <span>

#include "core/io/listing.h"

namespace layoutscope {

/// The quantiles of a normal distribution that the codes of NF4 stand for.
inline constexpr std::array kNormalLevels{
    -1.0F,         -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F, -0.0910500363F, 0.0F,
    0.0795802996F, 0.160930201F,  0.246112302F,  0.337915242F,  0.440709829F,  0.562617004F, 0.722956836F,   1.0F};

struct AxisScales {
    const TensorEntry* scales = nullptr;
    const TensorEntry* zeroPoints = nullptr;  ///< Null if they are zero. One may serve all scales.
    const TensorEntry* factor = nullptr;      ///< Null, or one number that multiplies every scale.
    std::int64_t axis = 0;                    ///< Negative counts from the end. A single scale needs none.
    std::int64_t blockSize = 0;               ///< If set, the scales have the codes' shape with that axis divided.
    Shape block;                              ///< If set, the box of codes that share a scale, in place of those two.
    Shape shape;                              ///< The weight's, if its codes are stored with other extents.
    const TensorEntry* levels = nullptr;      ///< Null, or a table in which the codes are looked up first.
    bool carriesErrors = false;               ///< These three are as in Quantisation.
    bool fitsScales = false;
    float leastScaleShare = 0;
};

/// Marks `codes` as quantised. If the parts contradict each other, reading its values says so. The parts need not
/// outlive the call, and those without a name are taken to be in no listing. @pre There are scales.
void attachScales(TensorEntry& codes, const AxisScales& scaling);

/// Marks `codes` as quantised in a way that cannot be read, so that they are never taken for values.
void refuseScales(TensorEntry& codes, const std::string& reason);

/// A part that the format implies, and the file does not hold.
[[nodiscard]] TensorEntry floatsEntry(std::span<const float> values);

/// What loads a part of a quantised weight; empty for a null one. Throws if the part cannot be read.
[[nodiscard]] std::function<StoredArray()> loaderOf(const TensorEntry* part);

/// The names of those that are not null.
[[nodiscard]] std::vector<std::string> partNames(std::initializer_list<const TensorEntry*> parts);

}  // namespace layoutscope
