#include "core/tensor/spill_buffer.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/tensor/computed_storage.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kSpilledBytes = 70'000'000;

class Spilling : public testing::Test {
protected:
    void SetUp() override {
        if (const char* before = std::getenv("TMPDIR")) m_before = before;
        setenv("TMPDIR", folder.path().c_str(), 1);
    }
    void TearDown() override { m_before ? setenv("TMPDIR", m_before->c_str(), 1) : unsetenv("TMPDIR"); }

    static bool liesInAFile(const void* address) {
        return GuardedMapping::ownerOf(static_cast<const std::byte*>(address)) != nullptr;
    }

    ScratchFolder folder;

private:
    std::optional<std::string> m_before;
};

TEST_F(Spilling, ALargeBufferIsANamelessFileInTheChosenFolder) {
    SpillBuffer buffer(kSpilledBytes);
    buffer.writable().back() = std::byte{7};
    char last = 0;
    ASSERT_EQ(pread(buffer.descriptor(), &last, 1, kSpilledBytes - 1), 1);
    EXPECT_EQ(last, 7);
    const std::filesystem::path link = "/proc/self/fd/" + std::to_string(buffer.descriptor());
    EXPECT_EQ(read_symlink(link).parent_path(), canonical(folder.path()));
    EXPECT_TRUE(folder.fileNames().empty());
}

TEST_F(Spilling, BuffersShareOneAllowanceOfMemory) {
    constexpr std::int64_t kBytes = 30'000'000;
    std::optional<SpillBuffer> first(kBytes);
    const SpillBuffer second(kBytes);
    EXPECT_LT(second.descriptor(), 0);
    EXPECT_GE(SpillBuffer(kBytes).descriptor(), 0);
    EXPECT_LT(SpillBuffer(1000).descriptor(), 0);
    first.reset();
    EXPECT_LT(SpillBuffer(kBytes).descriptor(), 0);
}

TEST_F(Spilling, ALackOfRoomIsAnErrorThatNamesTheFolder) {
    const auto refusal = [](std::int64_t sizeBytes) { return errorOf([&] { const SpillBuffer buffer(sizeBytes); }); };
    EXPECT_CONTAINS(refusal(std::int64_t{1} << 55), folder.path().string() + ": No space left on device; set TMPDIR");

    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit low{1000, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &low);
    const std::string limited = refusal(kSpilledBytes);
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_CONTAINS(limited, "temporary file of 70,000,000 bytes");

    setenv("TMPDIR", (folder.path() / "absent").c_str(), 1);
    EXPECT_CONTAINS(refusal(kSpilledBytes), "absent: No such file");
    EXPECT_EQ(refusal(60'000'000), "no error");
}

TEST_F(Spilling, AFileThatTakesNoMoreWritesGoesOnInMemory) {
    SpillBuffer buffer(kSpilledBytes);
    const int descriptor = buffer.descriptor();
    const std::span<std::byte> bytes = buffer.writable();
    // What the kernel sends a thread whose write finds the disk full.
    const auto fault = [&] {
        siginfo_t info{};
        info.si_signo = SIGBUS;
        info.si_code = BUS_ADRERR;
        info.si_addr = &bytes[5000];
        ASSERT_EQ(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGBUS, &info), 0);
    };
    bytes[0] = std::byte{1};
    fault();
    bytes[5000] = std::byte{2};
    fault();
    EXPECT_EQ(bytes[0], std::byte{1});
    EXPECT_EQ(bytes[5000], std::byte{2});
    char inFile = 9;
    ASSERT_EQ(pread(descriptor, &inFile, 1, 5000), 1);
    EXPECT_EQ(inFile, 0);
    EXPECT_LT(buffer.descriptor(), 0);
}

TEST_F(Spilling, AVectorMovesToAFileAsItGrowsAndGivesItBack) {
    SpillVector<std::int32_t> numbers{1, 2, 3};
    EXPECT_FALSE(liesInAFile(numbers.data()));
    numbers.reserve(kSpilledBytes / 4);
    const void* first = numbers.data();
    EXPECT_TRUE(liesInAFile(first));
    EXPECT_EQ(numbers[2], 3);
    numbers.shrink_to_fit();
    EXPECT_FALSE(liesInAFile(first));
}

TEST_F(Spilling, AllTheElementsOfALargeComputedArrayLieInAFile) {
    const StoredArray array =
        computedArray(DType::UInt8, {kSpilledBytes},
                      [](std::int64_t /*first*/, std::int64_t count, std::byte* out) { std::memset(out, 5, count); });
    EXPECT_TRUE(liesInAFile(array.data()));
    EXPECT_EQ(array.footprint().back(), std::byte{5});
}

}  // namespace
}  // namespace layoutscope
