#include "core/convert/converter.h"

#include <gmock/gmock.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/base/parallel.h"
#include "core/convert/reference.h"
#include "tests/support/random_conversion.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

StoredArray arrayOf(const std::vector<std::uint8_t>& bytes, DType dtype, const Shape& shape) {
    return {.storage = Buffer::copyOf(std::as_bytes(std::span(bytes))), .dtype = dtype, .shape = shape};
}

Conversion planarImageTo(std::string_view layout, DType dtype, std::uint64_t fillBits = 0) {
    const Tensor planar(arrayOf({1, 2, 3, 4, 5, 6}, DType::UInt8, {1, 3, 1, 2}));
    return {planar, Layout::make(layout, planar.shape(), dtype), dtype, {}, fillBits};
}

class HostBackend : public testing::TestWithParam<const char*> {
protected:
    static std::vector<std::uint8_t> bytesOf(const Conversion& conversion) {
        std::vector<std::uint8_t> bytes(conversion.resultBytes(), 0xCD);  // Poisoned, so that a skipped write shows.
        Converter(GetParam()).convert(conversion, conversion.allSlots(), std::as_writable_bytes(std::span(bytes)));
        return bytes;
    }
};

INSTANTIATE_TEST_SUITE_P(Each, HostBackend, testing::Values("reference", "cpu"),
                         [](const auto& test) { return test.param; });

TEST_P(HostBackend, APartialBlockGetsTheFill) {
    EXPECT_THAT(bytesOf(planarImageTo("NCHW4", DType::UInt8)), ElementsAre(1, 3, 5, 0, 2, 4, 6, 0));
    EXPECT_THAT(bytesOf(planarImageTo("NCHW4", DType::UInt8, 128)), ElementsAre(1, 3, 5, 128, 2, 4, 6, 128));
}

TEST_P(HostBackend, CastsInTheSamePass) {
    EXPECT_THAT(bytesOf(planarImageTo("NHWC", DType::Float16)),
                ElementsAre(0, 0x3C, 0, 0x42, 0, 0x45, 0, 0x40, 0, 0x44, 0, 0x46));
}

TEST_P(HostBackend, TheEarlierNibbleIsTheLowOne) {
    EXPECT_THAT(bytesOf(planarImageTo("NCHW4", DType::UInt4, 8)), ElementsAre(0x31, 0x85, 0x42, 0x86));
}

TEST_P(HostBackend, ReadsStridesAndByteOrder) {
    StoredArray array = arrayOf({0, 1, 0, 2, 0, 3, 1, 4}, DType::UInt16, {2, 2});
    array.bigEndian = true;
    array.offsetBytes = 2;
    array.strideElems = {-1, 2};
    EXPECT_THAT(bytesOf({Tensor(array), Layout::plain({2, 2}), DType::UInt16}), ElementsAre(2, 0, 4, 1, 1, 0, 3, 0));
}

TEST_P(HostBackend, DeviceToDeviceIgnoresWhatTheSourcesPaddingHolds) {
    const Shape shape = {1, 3, 1, 2};
    const Tensor dirty(arrayOf({1, 3, 5, 99, 2, 4, 6, 99}, DType::UInt8, {8}),
                       Layout::make("NCHW4", shape, DType::UInt8));
    EXPECT_THAT(bytesOf({dirty, Layout::make("CHW2", shape, DType::UInt8), DType::UInt8}),
                ElementsAre(1, 3, 2, 4, 5, 0, 6, 0));
}

TEST(Converter, PiecesJoinUpToTheWholeResult) {
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
        Random random(seed);
        const Conversion conversion = randomConversion(random, 300);
        const std::int64_t pieceBytes = random.between(16, 400);
        std::vector<std::byte> joined;
        Converter("cpu").stream(
            conversion,
            [&](std::span<const std::byte> piece) {
                EXPECT_LE(std::ssize(piece), pieceBytes);
                joined.insert(joined.end(), piece.begin(), piece.end());
            },
            {}, pieceBytes);
        const Tensor whole = Converter("reference").convert(conversion).tensor;
        ASSERT_TRUE(std::ranges::equal(joined, whole.stored().storage->bytes())) << describe(conversion);
    }
}

TEST(Converter, StopsBetweenPieces) {
    std::stop_source stop;
    int pieces = 0;
    const auto sink = [&](std::span<const std::byte> /*piece*/) {
        ++pieces;
        stop.request_stop();
    };
    EXPECT_THROW(Converter("cpu").stream(planarImageTo("NCHW4", DType::UInt8), sink, stop.get_token(), 2), Cancelled);
    EXPECT_EQ(pieces, 1);
}

TEST(Converter, RefusesWhatDoesNotFit) {
    EXPECT_THAT(errorOf([] { return Converter("opencl"); }),
                HasSubstr("unknown backend 'opencl'; there are auto, cuda, cpu"));
    const Conversion conversion = planarImageTo("NCHW4", DType::UInt8);
    std::vector<std::byte> out(4);
    EXPECT_THAT(errorOf([&] { return Converter().convert(conversion, {6, 10}, out); }),
                HasSubstr("not among the layout's 8"));
    EXPECT_THAT(errorOf([&] { return Converter().convert(conversion, {0, 8}, out); }),
                HasSubstr("do not take 4 bytes"));
}

// The window converts pieces from inside a parallel loop, and a GPU backend holds a lock over parallel loops of its
// own.
TEST(ParallelFor, ACallerThatWaitsTakesOnNoWorkOfAnOuterLoop) {
    constexpr int kThreads = 8;
    const tbb::global_control moreThreadsThanCores(tbb::global_control::max_allowed_parallelism, kThreads);
    thread_local bool holdsLock = false;
    std::atomic<int> lockedTwice = 0;
    const auto outer = [&](std::int64_t first, std::int64_t /*end*/) {
        lockedTwice += std::exchange(holdsLock, true) ? 1 : 0;
        parallelFor(4, 1, [&](std::int64_t begin, std::int64_t /*end*/) {
            std::this_thread::sleep_for(std::chrono::microseconds(50 + (first * 7 + begin * 3) % 5 * 100));
        });
        holdsLock = false;
    };
    tbb::task_arena(kThreads).execute([&] {
        for (int round = 0; round < 100; ++round) parallelFor(24, 1, outer);
    });
    EXPECT_EQ(lockedTwice, 0);
}

class ZeroingBackend final : public Backend {
    [[nodiscard]] std::string_view name() const override { return "zeroing"; }
    [[nodiscard]] BackendStatus status() override { return {true, ""}; }
    void run(const Conversion& /*conversion*/, SlotRange /*range*/, std::span<std::byte> out) override {
        std::ranges::fill(out, std::byte{0});
    }
};

TEST(Converter, ComparingBackendsCountsTheWrongSlots) {
    const std::vector<BackendTrial> trials = compareBackends(
        planarImageTo("NCHW4", DType::UInt8), {}, {}, {std::make_shared<ZeroingBackend>(), makeReferenceBackend()});
    ASSERT_EQ(trials.size(), 2);
    EXPECT_EQ(trials[0].differingSlots, 6);
    EXPECT_EQ(trials[1].differingSlots, 0);
}

}  // namespace
}  // namespace layoutscope
