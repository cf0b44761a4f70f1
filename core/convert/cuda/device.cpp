#include "core/convert/cuda/device.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"

namespace layoutscope::gpu {
namespace {

constexpr int kOldestComputeCapability = 75;
constexpr std::int64_t kMebibyte = std::int64_t{1} << 20;

std::string versionText(int version) {
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace

bool compilesFirst(const DeviceReport& report) {
    const auto runs = [&](int code) {
        return code / 10 == report.computeCapability / 10 && code <= report.computeCapability;
    };
    return !report.machineCode.empty() && std::ranges::none_of(report.machineCode, runs);
}

BackendStatus statusOf(const DeviceReport& report) {
    if (report.runtimeVersion == 0) return {false, "this build was made without the CUDA toolkit"};
    if (report.driverVersion == 0) return {false, "no NVIDIA driver is installed"};
    // A driver runs programs of any minor version within its major one. Newer PTX is the exception, and the launch says
    // so.
    if (report.driverVersion / 1000 < report.runtimeVersion / 1000) {
        return {false, fmt::format("the NVIDIA driver is too old: it supports CUDA {}, and this build needs CUDA {}",
                                   versionText(report.driverVersion), report.runtimeVersion / 1000)};
    }
    if (!report.failure.empty()) return {false, fmt::format("CUDA found no usable GPU: {}", report.failure)};
    const std::string card =
        fmt::format("{} (compute capability {}.{}, {} MiB)", report.name, report.computeCapability / 10,
                    report.computeCapability % 10, report.memoryBytes / kMebibyte);
    if (report.computeCapability < kOldestComputeCapability) {
        return {false, fmt::format("{} is too old: compute capability 7.5 or later is needed", card)};
    }
    return {true, compilesFirst(report) ? card + "; the driver compiles the kernels for it on first use" : card};
}

void failOnDevice(std::string_view action, std::string_view reason) {
    fail("the GPU could not {}: {}", action, reason);
}

Allocation Device::allocate(std::int64_t sizeBytes, std::string_view what) {
    if (Allocation allocation = tryAllocate(sizeBytes)) return allocation;
    fail("out of GPU memory: {} needs {} MiB, and {} MiB are free", what, ceilDiv(sizeBytes, kMebibyte),
         freeBytes() / kMebibyte);
}

}  // namespace layoutscope::gpu
