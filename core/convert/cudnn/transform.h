#pragma once

// Nests, restated as calls of cudnnTransformTensor.

#include <cstdint>
#include <string>
#include <vector>

#include "core/convert/backend.h"
#include "core/convert/plan.h"

namespace layoutscope::gpu {

enum class TensorFormat : std::uint8_t { Strided, Nchw, Nhwc, NchwVectC };

/// What one tensor descriptor says.
struct TensorDescription {
    DType dtype = DType::Float32;
    TensorFormat format = TensorFormat::Strided;
    std::vector<int> extents;  ///< 4 to 8 of them. In a named format N, C, H, W; NchwVectC has a C of 4.
    std::vector<int> strides;  ///< Only if Strided.
    std::int64_t offsetBytes = 0;
};

struct Transform {
    TensorDescription source;
    TensorDescription target;
};

/// The types that cuDNN is told of.
struct TransformTypes {
    DType source = DType::Int8;
    DType target = DType::Int8;
    int perElement = 1;  ///< More than 1 where an element travels as its bytes.
};

/// `reason` completes "cuDNN ...".
[[noreturn]] inline void decline(const std::string& reason) {
    throw Declined("cuDNN " + reason);
}

/// Transforms that write every point of the nest but its padding. Throws Declined, with the reason.
[[nodiscard]] std::vector<Transform> planTransforms(const Nest& nest, TransformTypes types);

}  // namespace layoutscope::gpu
