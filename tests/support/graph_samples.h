#pragma once

// ONNX and TFLite models for tests, built from the formats' own descriptions.

#include "tests/support/format_samples.h"

namespace layoutscope::samples {

// Pieces of an ONNX graph. `type` is a TensorProto.DataType.

[[nodiscard]] std::string onnxInitializer(const std::string& name, int type, const Shape& shape,
                                          const std::string& data);
[[nodiscard]] std::string onnxAttribute(const std::string& name, std::int64_t value);
[[nodiscard]] std::string onnxFloatAttribute(const std::string& name, float value);
[[nodiscard]] std::string onnxTextAttribute(const std::string& name, const std::string& text);
[[nodiscard]] std::string onnxNode(const std::string& op, const std::vector<std::string>& inputs,
                                   const std::vector<std::string>& outputs, const std::string& attributes = "");
/// Its input is "x".
[[nodiscard]] std::string onnxModelOf(const std::string& graph);

/// Uses DequantizeLinear, MatMulInteger and MatMulNBits, whose codes are "a", "b" and "c".
[[nodiscard]] std::string quantisedOnnxModel();

struct TfliteTensor {
    std::string name;
    int type = 0;  ///< A TensorType.
    std::vector<std::int32_t> shape;
    std::string data;  ///< Empty if it is computed.
    std::vector<float> scales;
    std::vector<std::int64_t> zeroPoints;
    int axis = 0;
    int blockSize = 0;             ///< If set, the next tensor holds the scales.
    std::uint64_t fileOffset = 0;  ///< If set, the data is said to lie there, and is left out.
};

struct TfliteOperator {
    int code = 0;  ///< A BuiltinOperator.
    std::vector<std::int32_t> inputs;
    std::vector<std::int32_t> outputs;
    int firstOption = 0;  ///< A byte, such as the activation that is fused into a dense layer.
};

[[nodiscard]] std::string tfliteModelOf(const std::vector<TfliteTensor>& tensors,
                                        const std::vector<TfliteOperator>& operators);

/// An int8 depthwise convolution, a reshape, and an int4 dense layer in blocks.
[[nodiscard]] std::string tfliteModel();

}  // namespace layoutscope::samples
