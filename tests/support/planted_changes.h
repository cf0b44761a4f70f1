#pragma once

// The faults that explain() finds as changes, made here in plain loops.

#include "core/analysis/explain/explain.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {

/// Two tensors' values, and what has been done between them.
struct PlantedValues {
    Shape shape;
    std::vector<double> reference;
    Shape otherShape;
    std::vector<double> other;
    std::vector<std::int64_t>
        sources;        ///< For each of `other`, its position in the reference. Empty for a redrawn picture.
    std::string words;  ///< What a right summary says, if the fault alone does not tell.
};

/// Makes one of Function, AxisScale, Sign, Precision, MovedRuns, Stride, Resize and Colour. False, with nothing done,
/// if the shape does not suit it. A function is left out only if nothing has been done before.
/// @pre The values are about normal; for the last two, they are pixels from 0 to 255 of shape [H, W, 3], with even
/// sides.
[[nodiscard]] bool plant(Fault fault, PlantedValues& values, Random& random);

}  // namespace layoutscope
