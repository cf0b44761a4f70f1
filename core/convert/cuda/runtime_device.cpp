// The real card. Everything goes through the default stream, which is also cuDNN's.

#include <array>

#include "core/convert/cuda/device.h"
#include "core/convert/cuda/kernels.h"
#include "core/convert/cuda/runtime_check.h"

namespace layoutscope::gpu {
namespace {

/// A failure here is reported by the next call that can throw.
std::shared_ptr<void> selectCard(int ordinal) {
    int previous = ordinal;
    if (cudaGetDevice(&previous) != cudaSuccess || previous == ordinal) return nullptr;
    cudaSetDevice(ordinal);
    return {nullptr, [previous](void*) { cudaSetDevice(previous); }};
}

class RuntimeDevice final : public Device {
public:
    explicit RuntimeDevice(int ordinal) : m_ordinal(ordinal) {}

    std::shared_ptr<void> select() override { return selectCard(m_ordinal); }

    DeviceReport report() override {
        DeviceReport found{.runtimeVersion = CUDART_VERSION, .machineCode = {LAYOUTSCOPE_MACHINE_CODE}};
        int count = 0;
        cudaDeviceProp properties{};
        cudaError_t result = cudaDriverGetVersion(&found.driverVersion);
        if (result == cudaSuccess) result = cudaGetDeviceCount(&count);
        if (result == cudaSuccess) result = cudaGetDeviceProperties(&properties, m_ordinal);
        if (result != cudaSuccess) {
            cudaGetLastError();
            found.failure = cudaGetErrorString(result);
            return found;
        }
        found.name = properties.name;
        found.computeCapability = properties.major * 10 + properties.minor;
        found.memoryBytes = static_cast<std::int64_t>(properties.totalGlobalMem);
        return found;
    }

    std::int64_t freeBytes() override {
        std::size_t free = 0;
        std::size_t total = 0;
        check(cudaMemGetInfo(&free, &total), "report its free memory");
        return static_cast<std::int64_t>(free);
    }

    Allocation tryAllocate(std::int64_t sizeBytes) override {
        void* address = nullptr;
        const cudaError_t result = cudaMalloc(&address, sizeBytes);
        if (result == cudaErrorMemoryAllocation) {
            cudaGetLastError();
            return nullptr;
        }
        check(result, "allocate memory");
        return own(address, cudaFree);
    }

    Allocation allocatePinned(std::int64_t sizeBytes) override {
        void* address = nullptr;
        check(cudaMallocHost(&address, sizeBytes), "pin host memory for transfers");
        return own(address, cudaFreeHost);
    }

    void copyToCard(std::byte* card, const std::byte* pinned, std::int64_t sizeBytes) override {
        check(cudaMemcpyAsync(card, pinned, sizeBytes, cudaMemcpyHostToDevice), "receive data");
    }

    void copyToHost(std::byte* pinned, const std::byte* card, std::int64_t sizeBytes) override {
        check(cudaMemcpyAsync(pinned, card, sizeBytes, cudaMemcpyDeviceToHost), "send the result");
    }

    void copyOnCard(std::byte* to, const std::byte* from, std::int64_t sizeBytes) override {
        check(cudaMemcpyAsync(to, from, sizeBytes, cudaMemcpyDeviceToDevice), "copy data");
    }

    void zero(std::byte* card, std::int64_t sizeBytes) override {
        check(cudaMemsetAsync(card, 0, sizeBytes), "clear memory");
    }

    void launch(const TileLaunch& launch, const Buffers& buffers) override { launchChecked(launch, buffers); }
    void launch(const GatherLaunch& launch, const Buffers& buffers) override { launchChecked(launch, buffers); }

    void setMark(int mark) override {
        if (!m_marks[mark]) {
            cudaEvent_t event = nullptr;
            check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
            m_marks[mark].reset(event, cudaEventDestroy);
        }
        check(cudaEventRecord(m_marks[mark].get()), "record an event");
    }

    void waitForMark(int mark) override {
        if (m_marks[mark]) check(cudaEventSynchronize(m_marks[mark].get()), "finish its work");
    }

private:
    /// A failure here is reported by the next call that can throw.
    Allocation own(void* address, cudaError_t (*release)(void*)) const {
        return {static_cast<std::byte*>(address), [release, ordinal = m_ordinal](std::byte* owned) {
                    const std::shared_ptr<void> selected = selectCard(ordinal);
                    cudaStreamSynchronize(nullptr);
                    release(owned);
                }};
    }

    template <typename Launch>
    static void launchChecked(const Launch& launch, const Buffers& buffers) {
        cudaGetLastError();  // An error that this thread left unread is not the launch's.
        launchKernel(launch, buffers);
        check(cudaGetLastError(), "launch a kernel");
    }

    int m_ordinal;
    std::array<std::shared_ptr<CUevent_st>, kMarks> m_marks;
};

}  // namespace

std::shared_ptr<Device> makeRuntimeDevice(int ordinal) {
    return std::make_shared<RuntimeDevice>(ordinal);
}

}  // namespace layoutscope::gpu
