#include "core/convert/conversion.h"

#include "core/tensor/scalar_cast.h"

namespace layoutscope {

ScalarCast Conversion::scalarCast() const {
    return makeScalarCast(source.dtype(), dtype, cast);
}

}  // namespace layoutscope
