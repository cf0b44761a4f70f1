#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "core/convert/converter.h"
#include "core/convert/cuda/cuda_backend.h"
#include "core/convert/cudnn/cudnn_backend.h"
#include "core/convert/cudnn/library.h"
#include "tests/core/gpu/rig.h"

namespace layoutscope::gpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class GpuFailure : public testing::Test {
protected:
    GpuFailure() {
        const auto transfers = std::make_shared<Transfers>(device);
        for (std::shared_ptr<Backend>& backend : backends) {
            if (backend->name() == "cuda") backend = makeCudaBackend(transfers);
            if (backend->name() == "cudnn") backend = makeCudnnBackend(transfers, makeRuntimeCudnn("libabsent.so.9"));
        }
        makeCpuSeemSlow(*backends.front(), conversion);
    }

    /// Under `auto`, which must give the right bytes whatever happens.
    RunReport convert() {
        const Converted found = Converter("auto", backends).convert(conversion);
        const Converted expected = Converter("reference").convert(conversion);
        EXPECT_TRUE(std::ranges::equal(found.tensor.stored().footprint(), expected.tensor.stored().footprint()));
        return found.report;
    }

    void expectErrorByName(const char* backend, const char* cause) {
        EXPECT_THAT([&] { std::ignore = Converter(backend, backends).convert(conversion); },
                    ThrowsMessage<Error>(HasSubstr(cause)));
    }

    void expectRedoneOnTheCpu(const char* cause) {
        const RunReport report = convert();
        EXPECT_EQ(report.backend, "cpu");
        EXPECT_THAT(report.warning, HasSubstr(cause));
        expectErrorByName("cuda", cause);
    }

    void expectUnavailable(const char* cause) {
        const RunReport report = convert();
        EXPECT_EQ(report.backend, "cpu");
        EXPECT_THAT(report.reason, HasSubstr(cause));
        expectErrorByName("cuda", cause);
        expectErrorByName("cudnn", cause);
    }

    std::shared_ptr<HostDevice> device = std::make_shared<HostDevice>();
    Backends backends = allBackends();
    Conversion conversion = conversionOf({{2, 20, 48, 48}, DType::Float32, "NCHW", DType::Float16, "NC1HWC0"});
};

TEST_F(GpuFailure, WithoutOneAutoUsesTheCard) {
    const RunReport report = convert();
    EXPECT_EQ(report.backend, "cuda");
    EXPECT_EQ(report.warning, "");
}

TEST_F(GpuFailure, OutOfMemory) {
    device->allocationsFail = true;
    expectRedoneOnTheCpu("out of GPU memory: a piece of the result needs 1 MiB");
}

TEST_F(GpuFailure, AFailedLaunchDoesNotSpoilTheNextConversion) {
    device->launchesFail = true;
    expectRedoneOnTheCpu("the GPU could not launch a kernel: too many resources");
    device->launchesFail = false;
    EXPECT_EQ(device->freeBytes(), device->found.memoryBytes);
    EXPECT_TRUE(matchesReference(*backends.front(), conversion));
}

TEST_F(GpuFailure, AfterOneAutoLeavesTheCardAlone) {
    device->launchesFail = true;
    EXPECT_NE(convert().warning, "");
    device->counts = {};
    makeCpuSeemSlow(*backends.front(), conversion);
    EXPECT_THAT(convert().reason, HasSubstr("too many resources"));
    EXPECT_EQ(device->counts.questions, 0);
    EXPECT_EQ(device->counts.bytesToCard, 0);
}

TEST_F(GpuFailure, AfterAKernelFaultsEveryConversionIsRedone) {
    device->kernelsFault = true;
    EXPECT_THAT(convert().warning, HasSubstr("the GPU could not finish its work: unspecified launch failure"));
    device->kernelsFault = false;
    EXPECT_EQ(convert().backend, "cpu");
    expectErrorByName("cuda", "unspecified launch failure");
}

TEST_F(GpuFailure, WrongBytesAreNeverHandedOver) {
    device->launchesDoNothing = true;
    expectRedoneOnTheCpu("but the reference has");
}

TEST_F(GpuFailure, NoDriver) {
    device->found.driverVersion = 0;
    expectUnavailable("no NVIDIA driver is installed");
}

TEST_F(GpuFailure, OldDriver) {
    device->found.driverVersion = 12040;
    expectUnavailable("driver is too old: it supports CUDA 12.4, and this build needs CUDA 13");
}

TEST_F(GpuFailure, NoCard) {
    device->found.failure = "no CUDA-capable device is detected";
    expectUnavailable("CUDA found no usable GPU: no CUDA-capable device is detected");
}

TEST_F(GpuFailure, OldCard) {
    device->found.computeCapability = 70;
    expectUnavailable("(compute capability 7.0, 1024 MiB) is too old");
}

TEST_F(GpuFailure, NoToolkit) {
    device->found = {};
    expectUnavailable("made without the CUDA toolkit");
}

TEST_F(GpuFailure, MissingCudnnLeavesCudaWorking) {
    expectErrorByName("cudnn",
                      makeRuntimeCudnn() ? "cuDNN could not be loaded: libabsent.so.9" : "without cuDNN's headers");
    EXPECT_EQ(convert().backend, "cuda");
}

// CUDA may not be called once main() has returned.
TEST(GpuShutdown, TheCardsMemoryIsNotReleasedByAStaticDestructor) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // A fresh process, which has not used the card yet.
    const auto exitWithTransfers = [] {
        static std::weak_ptr<Transfers> transfers;
        std::atexit([] { std::_Exit(transfers.expired() ? 1 : 0); });
        transfers = runtimeTransfers();
        std::exit(2);
    };
    EXPECT_EXIT(exitWithTransfers(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace layoutscope::gpu
