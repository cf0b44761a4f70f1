#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/io/constant_use.h"

namespace layoutscope {

/// Which of several parallel layers one is, in an attention or a gated unit.
enum class Branch : std::uint8_t { Unknown, Query, Key, Value, Gate, Up };

/// Which operators of a graph feed which, and the constants that each reads. Operators that only cast, dequantise
/// or rearrange are looked through, and have no links of their own.
struct Wiring {
    struct Read {
        std::int64_t constant = 0;  ///< As in ConstantUse.
        ConstantRole role = ConstantRole::Operand;
        double factor = 1;  ///< As in GraphInput.
    };
    struct Operator {
        std::string op;                  ///< As in ConstantUse.
        std::vector<std::string> names;  ///< Its own, and those of its results, as dumps of them may be called.
        std::vector<Read> constants;
        std::vector<std::int64_t> readers;  ///< The later operators that take one of its results.
        Branch branch = Branch::Unknown;
        bool leavesScoresUnscaled = false;  ///< Of queries: no constant factor lies between them and their softmax.
        std::optional<double> epsilon;      ///< As in GraphNode.
    };

    std::vector<Operator> operators;  ///< By ConstantUse::order.
};

}  // namespace layoutscope
