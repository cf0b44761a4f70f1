#pragma once

// What each framework calls each dtype.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor/dtype.h"

namespace layoutscope {

enum class Framework { Safetensors, PyTorch, Onnx, Caffe2, Nnvm, DlPack, MindSpore, Cann, Cudnn, Cuda, MegEngine };

struct FrameworkInfo {
    Framework framework;
    std::string_view key;    ///< The prefix of a code, as in `nnvm:12`.
    std::string_view title;  ///< For a column heading.
};

/// In the order of the enum.
inline constexpr auto kFrameworks = std::to_array<FrameworkInfo>({
    {Framework::Safetensors, "safetensors", "safetensors"},
    {Framework::PyTorch, "torch", "PyTorch"},
    {Framework::Onnx, "onnx", "ONNX"},
    {Framework::Caffe2, "caffe2", "Caffe2"},
    {Framework::Nnvm, "nnvm", "NNVM/MXNet"},
    {Framework::DlPack, "dlpack", "DLPack"},
    {Framework::MindSpore, "mindspore", "MindSpore"},
    {Framework::Cann, "cann", "CANN dump"},
    {Framework::Cudnn, "cudnn", "cuDNN"},
    {Framework::Cuda, "cuda", "CUDA"},
    {Framework::MegEngine, "megengine", "MegEngine"},
});

struct FrameworkDType {
    std::string name;  ///< In full: "CUDNN_DATA_HALF".
    std::string code;  ///< "2"; DLPack's is code and bits, "2,16"; empty for safetensors, which has none.

    /// "CUDNN_DATA_HALF 2", for a cell of a table.
    [[nodiscard]] std::string text() const { return code.empty() ? name : name + " " + code; }
};

/// Empty if the framework has no such type.
[[nodiscard]] std::optional<FrameworkDType> dtypeIn(Framework framework, DType dtype);

/// For readers. Empty if the code, or the name (in any case, with or without the prefix), is none of our dtypes.
[[nodiscard]] std::optional<DType> dtypeFromCode(Framework framework, std::int64_t code);
[[nodiscard]] std::optional<DType> dtypeFromName(Framework framework, std::string_view name);
[[nodiscard]] std::optional<DType> dtypeFromDlPack(int code, int bits);

/// Reads a dtype as people write it, in any case: `float16`, `fp16`, `half`, `torch.half`, `kNumberTypeFloat16`,
/// `CUDNN_DATA_HALF`, `nnvm:2`, `dlpack:2,16`. Throws, with the nearest spelling or why the name is ambiguous.
[[nodiscard]] DType parseDType(std::string_view text);

}  // namespace layoutscope
