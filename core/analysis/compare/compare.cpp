#include "core/analysis/compare/compare_values.h"
#include "core/analysis/measure/measure.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/base/fail.h"
#include "core/report/where.h"

namespace layoutscope {

bool equalButForUnitAxes(Shape a, Shape b) {
    std::erase(a, 1);
    std::erase(b, 1);
    return a == b;
}

Comparison compareValues(const Values& reference, const Values& other, const CompareOptions& options,
                         const PassControl& control) {
    const Shape& shape = reference.shape();
    if (!equalButForUnitAxes(shape, other.shape()))
        fail("the logical shapes differ: {} against {}", shapeText(shape), shapeText(other.shape()));
    const Tolerance tolerance =
        toleranceFor(reference, other, {.relative = options.relative, .absolute = options.absolute});
    Comparison comparison{measure(reference, {Layout::plain(shape), other.dtype()}, other, tolerance,
                                  {options.fillBits, options.worstCount}, control)};
    comparison.where = whereText(comparison.mismatches);
    return comparison;
}

Comparison compareTensors(const Tensor& reference, const Tensor& other, const CompareOptions& options,
                          const PassControl& control) {
    return compareValues(reference, other, options, control);
}

}  // namespace layoutscope
