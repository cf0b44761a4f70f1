// The real cuDNN, opened at run time. Its handle uses the default stream, as the device does.

#include <dlfcn.h>

#include <array>
#include <mutex>

#include "core/base/fail.h"
#include "core/convert/cuda/device.h"
#include "core/convert/cudnn/dtype_codes.h"
#include "core/convert/cudnn/library.h"

namespace layoutscope::gpu {
namespace {

/// Never closed: cuDNN does not survive being unloaded.
void* openLibrary(const std::string& fileName) {
    void* library = dlopen(fileName.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) fail("cuDNN could not be loaded: {}", dlerror());
    return library;
}

void* findSymbol(void* library, const char* name) {
    void* symbol = dlsym(library, name);
    if (!symbol) fail("the cuDNN that was found has no {}", name);
    return symbol;
}

/// Each has the type that the header declares.
struct Functions {
    void* library;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared.
#define LAYOUTSCOPE_IMPORT(name) \
    decltype(&::name) name = reinterpret_cast<decltype(&::name)>(findSymbol(library, #name))
    // NOLINTEND(bugprone-macro-parentheses)
    LAYOUTSCOPE_IMPORT(cudnnGetVersion);
    LAYOUTSCOPE_IMPORT(cudnnGetErrorString);
    LAYOUTSCOPE_IMPORT(cudnnCreate);
    LAYOUTSCOPE_IMPORT(cudnnCreateTensorDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnSetTensor4dDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnSetTensorNdDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnGetTensorSizeInBytes);
    LAYOUTSCOPE_IMPORT(cudnnDestroyTensorDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnCreateTensorTransformDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnSetTensorTransformDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnDestroyTensorTransformDescriptor);
    LAYOUTSCOPE_IMPORT(cudnnTransformTensor);
    LAYOUTSCOPE_IMPORT(cudnnTransformTensorEx);
#undef LAYOUTSCOPE_IMPORT
};

static_assert(CUDNN_MAJOR >= 9, "status codes and version numbers are read as cuDNN 9 writes them");

cudnnTensorFormat_t formatCode(TensorFormat format) {
    if (format == TensorFormat::NchwVectC) return CUDNN_TENSOR_NCHW_VECT_C;
    return format == TensorFormat::Nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
}

cudnnDataType_t typeCode(const TensorDescription& tensor) {
    if (tensor.format == TensorFormat::NchwVectC) return CUDNN_DATA_INT8x4;
    const auto code = codesOf(tensor.dtype).cudnn;
    if (!code) throw Declined(fmt::format("cuDNN has no {}", nameOf(tensor.dtype)));
    return *code;
}

class RuntimeCudnn final : public CudnnLibrary {
public:
    RuntimeCudnn(std::string fileName, std::string kernelsFileName)
        : m_fileName(std::move(fileName)), m_kernelsFileName(std::move(kernelsFileName)) {}

    BackendStatus status() override {
        try {
            const std::size_t version = api().cudnnGetVersion();
            openLibrary(m_kernelsFileName);  // cuDNN itself would miss it only in the first transform.
            return {true, fmt::format("cuDNN {}.{}.{}", version / 10000, version / 100 % 100, version % 100)};
        } catch (const Error& error) {
            return {false, error.what()};
        }
    }

    std::int64_t spanBytes(const TensorDescription& tensor) override {
        std::size_t bytes = 0;
        check(api().cudnnGetTensorSizeInBytes(describe(tensor).get(), &bytes), "measure a tensor");
        return static_cast<std::int64_t>(bytes);
    }

    void transform(const Transform& transform, const std::byte* source, std::byte* target) override {
        const auto from = describe(transform.source);
        const auto to = describe(transform.target);
        source += transform.source.offsetBytes;
        target += transform.target.offsetBytes;
        static constexpr std::array kFloats{1.0F, 0.0F};
        static constexpr std::array kDoubles{1.0, 0.0};
        const bool doubles = transform.target.dtype == DType::Float64;
        const void* alpha = doubles ? static_cast<const void*>(&kDoubles[0]) : &kFloats[0];
        const void* beta = doubles ? static_cast<const void*>(&kDoubles[1]) : &kFloats[1];

        if (transform.source.format == TensorFormat::NchwVectC || transform.target.format == TensorFormat::NchwVectC) {
            const auto how = describeTransformTo(transform.target.format);
            check(api().cudnnTransformTensorEx(handle(), how.get(), alpha, from.get(), source, beta, to.get(), target),
                  "transform a vectorised tensor");
        } else {
            check(api().cudnnTransformTensor(handle(), alpha, from.get(), source, beta, to.get(), target),
                  "transform a tensor");
        }
    }

private:
    const Functions& api() {
        const std::scoped_lock lock(m_loading);
        if (!m_api) m_api = Functions{openLibrary(m_fileName)};
        return *m_api;
    }

    /// Lasts as long as the process, because CUDA may shut down before a static backend is destroyed.
    cudnnHandle_t handle() {
        if (m_handle) return m_handle;
        cudnnHandle_t created = nullptr;
        const cudnnStatus_t result = api().cudnnCreate(&created);
        if (result != CUDNN_STATUS_SUCCESS) failOnDevice("start cuDNN", api().cudnnGetErrorString(result));
        return m_handle = created;
    }

    void check(cudnnStatus_t result, std::string_view action) {
        if (result == CUDNN_STATUS_SUCCESS) return;
        const std::string message = fmt::format("cuDNN could not {}: {}", action, api().cudnnGetErrorString(result));
        // BAD_PARAM is a mistake of ours, and must not pass for a limit of cuDNN's.
        if (CUDNN_STATUS_CATEGORY(result) == CUDNN_STATUS_NOT_SUPPORTED) throw Declined(message);
        throw Error(message);
    }

    std::shared_ptr<cudnnTensorStruct> describe(const TensorDescription& tensor) {
        cudnnTensorDescriptor_t raw = nullptr;
        check(api().cudnnCreateTensorDescriptor(&raw), "create a descriptor");
        std::shared_ptr<cudnnTensorStruct> descriptor(raw, api().cudnnDestroyTensorDescriptor);
        const std::vector<int>& extents = tensor.extents;
        check(tensor.format == TensorFormat::Strided
                  ? api().cudnnSetTensorNdDescriptor(raw, typeCode(tensor), static_cast<int>(extents.size()),
                                                     extents.data(), tensor.strides.data())
                  : api().cudnnSetTensor4dDescriptor(raw, formatCode(tensor.format), typeCode(tensor), extents[0],
                                                     extents[1], extents[2], extents[3]),
              "describe this tensor");
        return descriptor;
    }

    /// Without padding or folding.
    std::shared_ptr<cudnnTensorTransformStruct> describeTransformTo(TensorFormat format) {
        cudnnTensorTransformDescriptor_t raw = nullptr;
        check(api().cudnnCreateTensorTransformDescriptor(&raw), "create a descriptor");
        std::shared_ptr<cudnnTensorTransformStruct> descriptor(raw, api().cudnnDestroyTensorTransformDescriptor);
        check(api().cudnnSetTensorTransformDescriptor(raw, 4, formatCode(format), nullptr, nullptr, nullptr,
                                                      CUDNN_TRANSFORM_FOLD),
              "describe this transform");
        return descriptor;
    }

    std::string m_fileName;
    std::string m_kernelsFileName;
    std::mutex m_loading;
    std::optional<Functions> m_api;
    cudnnHandle_t m_handle = nullptr;
};

}  // namespace

std::shared_ptr<CudnnLibrary> makeRuntimeCudnn(const std::string& fileName, const std::string& kernelsFileName) {
    // libcudnn.so only forwards to this part, and aborts the process if it cannot load it.
    const std::string operations = fmt::format("libcudnn_ops.so.{}", CUDNN_MAJOR);
    const std::string kernels = fmt::format("libcudnn_engines_precompiled.so.{}", CUDNN_MAJOR);
    return std::make_shared<RuntimeCudnn>(fileName.empty() ? operations : fileName,
                                          kernelsFileName.empty() ? kernels : kernelsFileName);
}

}  // namespace layoutscope::gpu
