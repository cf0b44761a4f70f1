#pragma once

// The dtype half of arrayCode().

#include <string>
#include <vector>

#include "core/teach/code.h"

namespace layoutscope::teach {

/// "np.float16", "ml_dtypes.bfloat16", "torch.int8". Empty if the library has no such dtype.
[[nodiscard]] std::string dtypeCode(DType dtype, ArrayLibrary library);

/// A Python literal for an element's exact value.
[[nodiscard]] std::string valueCode(std::uint64_t bits, DType dtype);

/// Statements that cast `x` by our rules, which differ from the libraries' own for values out of range.
[[nodiscard]] std::vector<std::string> castCode(const Conversion& conversion, ArrayLibrary library);

}  // namespace layoutscope::teach
