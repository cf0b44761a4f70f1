#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/io/constant_use.h"

namespace layoutscope {

/// Which operators of a graph feed which, and the constants that each reads. Operators that only cast, dequantise or
/// rearrange are looked through, and have no links of their own.
struct Wiring {
    struct Read {
        std::int64_t constant = 0;  ///< As in ConstantUse.
        ConstantRole role = ConstantRole::Operand;
    };
    struct Operator {
        std::vector<std::string> names;  ///< Its own, and those of its results, as dumps of them may be called.
        std::vector<Read> constants;
        std::vector<std::int64_t> readers;  ///< The later operators that take one of its results.
    };

    std::vector<Operator> operators;  ///< By ConstantUse::order.
};

}  // namespace layoutscope
