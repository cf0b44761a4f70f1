#pragma once

// The weights of onnxruntime's operators MatMulNBits and MatMulBnb4.

#include "core/io/listing.h"

namespace layoutscope {

/// The operator's attributes, and its inputs beside the codes. Those that it leaves out are null.
struct NBitsOperator {
    enum class Levels { Even, Fp4, Nf4 };

    Levels levels = Levels::Even;  ///< The others are those of MatMulBnb4, which has only scales.
    std::int64_t outputs = 0;      ///< N.
    std::int64_t inputs = 0;       ///< K.
    std::int64_t bits = 0;
    std::int64_t blockSize = 0;
    const TensorEntry* scales = nullptr;
    const TensorEntry* zeroPoints = nullptr;
    const TensorEntry* groupIndex = nullptr;
};

/// Marks `codes` as a weight of [outputs, inputs]. If the parts contradict each other, reading its values says so.
/// @pre There are scales.
void attachNBits(TensorEntry& codes, const NBitsOperator& op);

}  // namespace layoutscope
