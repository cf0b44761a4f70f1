#pragma once

// Our dtypes in the enums of cuDNN and of CUDA's libraries. Needs their headers.

#include <cudnn.h>
#include <library_types.h>

#include <array>
#include <optional>

#include "core/tensor/dtype.h"

namespace layoutscope::gpu {

struct DTypeCodes {
    DType dtype;
    std::optional<cudnnDataType_t> cudnn;
    std::optional<cudaDataType_t> cuda;
};

inline constexpr auto kDTypeCodes = std::to_array<DTypeCodes>({
    {DType::Bool, CUDNN_DATA_BOOLEAN, {}},
    {DType::Int8, CUDNN_DATA_INT8, CUDA_R_8I},
    {DType::UInt8, CUDNN_DATA_UINT8, CUDA_R_8U},
    {DType::Int16, {}, CUDA_R_16I},
    {DType::UInt16, {}, CUDA_R_16U},
    {DType::Int32, CUDNN_DATA_INT32, CUDA_R_32I},
    {DType::Int64, CUDNN_DATA_INT64, CUDA_R_64I},
    {DType::UInt64, {}, CUDA_R_64U},
    {DType::Float16, CUDNN_DATA_HALF, CUDA_R_16F},
    {DType::BFloat16, CUDNN_DATA_BFLOAT16, CUDA_R_16BF},
    {DType::Float32, CUDNN_DATA_FLOAT, CUDA_R_32F},
    {DType::Float64, CUDNN_DATA_DOUBLE, CUDA_R_64F},
    {DType::Float8E4M3Fn, CUDNN_DATA_FP8_E4M3, CUDA_R_8F_E4M3},
    {DType::Float8E5M2, CUDNN_DATA_FP8_E5M2, CUDA_R_8F_E5M2},
// The versions in which these were seen. Older headers may lack them.
#if CUDNN_VERSION >= 91900 && CUDART_VERSION >= 13000
    {DType::Int4, CUDNN_DATA_INT4, CUDA_R_4I},
    {DType::UInt4, CUDNN_DATA_UINT4, CUDA_R_4U},
    {DType::UInt32, CUDNN_DATA_UINT32, CUDA_R_32U},
    {DType::Float8E8M0Fnu, CUDNN_DATA_FP8_E8M0, CUDA_R_8F_UE8M0},
    {DType::Float4E2M1Fn, CUDNN_DATA_FP4_E2M1, CUDA_R_4F_E2M1},
#endif
});

/// A code is empty where the library has no such type.
[[nodiscard]] constexpr DTypeCodes codesOf(DType dtype) {
    for (const DTypeCodes& codes : kDTypeCodes) {
        if (codes.dtype == dtype) return codes;
    }
    return {.dtype = dtype};
}

}  // namespace layoutscope::gpu
