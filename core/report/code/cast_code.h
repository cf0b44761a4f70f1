#pragma once

// Dtypes, values and casts in generated Python.

#include <string>
#include <vector>

#include "core/report/code/code.h"

namespace layoutscope {

/// "np.float16", "ml_dtypes.bfloat16", "torch.int8". Empty if the library has no such dtype.
[[nodiscard]] std::string dtypeCode(DType dtype, ArrayLibrary library);

/// A literal that Python reads as a float, because PyTorch refuses an int past 64 bits.
[[nodiscard]] std::string floatCode(double value);

/// A Python literal for an element's exact value.
[[nodiscard]] std::string valueCode(std::uint64_t bits, DType dtype);

/// Statements that cast `x` by our rules, which differ from the libraries' own for values out of range.
[[nodiscard]] std::vector<std::string> castCode(const Conversion& conversion, ArrayLibrary library);

}  // namespace layoutscope
