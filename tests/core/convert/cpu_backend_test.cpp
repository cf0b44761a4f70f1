#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/base/arithmetic.h"
#include "core/convert/converter.h"
#include "core/convert/cpu/cpu_backend.h"
#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/run_cast.h"
#include "core/convert/cpu/simd_targets.h"
#include "core/tensor/scalar_cast.h"
#include "tests/support/random_conversion.h"

// After simd_targets.h.
#include <hwy/targets.h>

namespace layoutscope {
namespace {

/// Runs `check` on every instruction set that was built and that this machine has. The expected values cost far more
/// than the kernels, so one test serves all sets.
void onEveryInstructionSet(const std::function<void(std::int64_t target)>& check) {
    static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
    for (const std::int64_t target : targets) {
        SCOPED_TRACE(hwy::TargetName(target));
        hwy::SetSupportedTargetsForTest(target);
        check(target);
    }
    hwy::SetSupportedTargetsForTest(0);
}

/// A copy of some bytes that starts or ends next to a page that cannot be read, as a mapped file may.
class FencedStorage final : public Storage {
public:
    FencedStorage(std::span<const std::byte> bytes, bool atEnd) {
        const std::int64_t page = sysconf(_SC_PAGESIZE);
        const std::int64_t inside = roundUp(std::ssize(bytes), page);
        m_mappedBytes = inside + 2 * page;
        m_mapping =
            static_cast<std::byte*>(mmap(nullptr, m_mappedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        EXPECT_EQ(mprotect(m_mapping + page, inside, PROT_READ | PROT_WRITE), 0);
        m_bytes = {m_mapping + page + (atEnd ? inside - std::ssize(bytes) : 0), bytes.size()};
        std::ranges::copy(bytes, m_bytes.begin());
    }
    ~FencedStorage() override { munmap(m_mapping, m_mappedBytes); }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes; }

private:
    std::byte* m_mapping;
    std::size_t m_mappedBytes;
    std::span<std::byte> m_bytes;
};

Conversion fenced(Conversion conversion, bool atEnd) {
    StoredArray stored = conversion.source.stored();
    stored.storage = std::make_shared<FencedStorage>(stored.storage->bytes(), atEnd);
    conversion.source = Tensor(stored, conversion.source.layout());
    return conversion;
}

constexpr std::size_t kGuardBytes = 128;

/// The result between guard bytes, so that a stray write shows as well as a skipped one. It starts `skew` bytes into a
/// cache line.
std::vector<std::byte> guardedResult(const Converter& converter, const Conversion& conversion, SlotRange range,
                                     std::size_t skew) {
    const std::size_t size = bytesFor(conversion.dtype, range.size());
    Buffer buffer(static_cast<std::int64_t>(size + skew + 2 * kGuardBytes));
    std::memset(buffer.writable().data(), 0xCD, buffer.bytes().size());
    converter.convert(conversion, range, buffer.writable().subspan(kGuardBytes + skew, size));
    return {buffer.bytes().begin(), buffer.bytes().end()};
}

void expectSameBytes(const std::vector<std::byte>& found, const std::vector<std::byte>& expected) {
    ASSERT_EQ(found.size(), expected.size());
    if (std::memcmp(found.data(), expected.data(), found.size()) == 0) return;
    const auto at = std::ranges::mismatch(found, expected).in1 - found.begin();
    FAIL() << "byte " << at << " of " << found.size() << " is " << int(found[at]) << ", not " << int(expected[at]);
}

/// With ordinary stores, and with the streaming ones that a large result gets.
void expectReferenceBytes(const Conversion& conversion, SlotRange range, std::size_t skew = 0) {
    SCOPED_TRACE(describe(conversion));
    const std::vector<std::byte> expected = guardedResult(Converter("reference"), conversion, range, skew);
    const std::array copies = {fenced(conversion, true), fenced(conversion, false)};
    onEveryInstructionSet([&](std::int64_t /*target*/) {
        for (const Conversion& copy : copies) {
            expectSameBytes(guardedResult(Converter("cpu"), copy, range, skew), expected);
            expectSameBytes(guardedResult(Converter("cpu", {makeCpuBackend(0)}), copy, range, skew), expected);
        }
    });
}

/// Random choices among some layouts of some shapes. Half are of all slots, and half start on a cache line.
struct Family {
    std::vector<Shape> shapes;
    std::vector<std::string> sources;
    std::vector<std::string> targets;
    std::vector<DType> dtypes = {DType::Int4, DType::UInt8, DType::Float16, DType::Float32, DType::Float64};
};

void checkFamily(const Family& family, std::uint64_t count) {
    for (std::uint64_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Random random(seed);
        const Shape shape = random.pick(family.shapes);
        const DType from = random.pick(family.dtypes);
        const DType to = random.chance(60) ? from : random.pick(family.dtypes);
        Conversion conversion{randomTensor(random, Layout::make(random.pick(family.sources), shape, from), from),
                              Layout::make(random.pick(family.targets), shape, to), to};
        if (random.chance(50)) conversion.fillBits = random.engine()() & lowBits(bitsOf(to));
        const SlotRange range = randomRange(random, conversion);
        expectReferenceBytes(conversion, range, random.chance(50) ? 0 : random.between(1, 63));
    }
}

void checkRandomConversions(std::uint64_t firstSeed, int count, std::int64_t maxElements) {
    for (std::uint64_t seed = firstSeed; seed < firstSeed + count && !testing::Test::HasFailure(); ++seed) {
        Random random(seed);
        const Conversion conversion = randomConversion(random, maxElements);
        const SlotRange range = randomRange(random, conversion);
        SCOPED_TRACE("seed " + std::to_string(seed));
        expectReferenceBytes(conversion, range, random.chance(50) ? 0 : random.between(1, 63));
    }
}

TEST(EveryInstructionSet, IsTheOneThatRuns) {
    onEveryInstructionSet(
        [](std::int64_t target) { EXPECT_STREQ(cpu::moveKernels().instructionSet, hwy::TargetName(target)); });
}

TEST(EveryInstructionSet, SmallRandomConversionsEqualTheReference) {
    checkRandomConversions(0, 3000, 1500);
}

TEST(EveryInstructionSet, RandomConversionsOfManyTilesEqualTheReference) {
    checkRandomConversions(10'000, 120, 150'000);
}

TEST(EveryInstructionSet, TransposesAroundEveryVectorWidthEqualTheReference) {
    Random random(1);
    for (const DType dtype : {DType::UInt8, DType::Float16, DType::Float32, DType::Int64}) {
        for (const std::int64_t narrow : {2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65}) {
            for (const Shape& shape :
                 {Shape{2, narrow, 131}, Shape{2, 131, narrow}, Shape{2, narrow, 128}, Shape{2, narrow, 120}}) {
                const Conversion conversion{randomTensor(random, Layout::plain(shape), dtype),
                                            Layout::make("acb", shape, dtype), dtype};
                expectReferenceBytes(conversion, conversion.allSlots());
            }
        }
    }
}

// Rows that are 4 KiB apart share one set of the first-level cache.
TEST(EveryInstructionSet, TransposesOfRowsThatCollideEqualTheReference) {
    Random random(1);
    for (const DType dtype : {DType::UInt8, DType::Float16, DType::Float32, DType::Int64}) {
        for (const Shape& shape : {Shape{9, 4096}, Shape{512, 4096}}) {
            const Conversion conversion{randomTensor(random, Layout::plain(shape), dtype),
                                        Layout::make("ba", shape, dtype), dtype};
            expectReferenceBytes(conversion, conversion.allSlots());
        }
    }
}

// Runs of whole cache lines take the shortest route, from the source straight into the target.
TEST(EveryInstructionSet, AlignedBlocksEqualTheReference) {
    const std::array layouts = {"NCHW",
                                "NHWC",
                                "NC1HWC0",
                                "nChw4c",
                                "nChw8c",
                                "NCHW32",
                                "HWCN",
                                "OIhw16i16o",
                                "FRACTAL_NZ",
                                "FRACTAL_Z",
                                "n c h w -> n h w c[::-1]",
                                "n c h w -> n c h[::-1] w[::-1]"};
    const std::array dtypes = {DType::Int4, DType::UInt8, DType::Float16, DType::Float32, DType::Float64};
    for (std::uint64_t seed = 0; seed < 250 && !HasFailure(); ++seed) {
        Random random(seed);
        const Shape shape =
            random.pick(std::vector<Shape>{{2, 64, 4, 16}, {1, 40, 2, 64}, {32, 32, 3, 3}, {1, 3, 16, 128}});
        const DType from = random.pick(dtypes);
        const DType to = random.chance(60) ? from : random.pick(dtypes);
        const Layout source = Layout::make(random.chance(50) ? "plain" : random.pick(layouts), shape, from);
        const Conversion conversion{randomTensor(random, source, from), Layout::make(random.pick(layouts), shape, to),
                                    to};
        expectReferenceBytes(conversion, conversion.allSlots());
    }
}

// Threads take the tiles in batches, which end in the middle of runs.
TEST(EveryInstructionSet, ManyBatchesOfTilesEqualTheReference) {
    checkFamily({{{1201, 301}}, {"plain"}, {"a b -> b a", "FRACTAL_NZ"}, {DType::Float32, DType::Float64}}, 4);
}

// Each run goes on in the next tile, from the middle of a cache line.
TEST(EveryInstructionSet, LongOddRunsEqualTheReference) {
    checkFamily({{{2101, 37}, {1099, 67}, {5, 9001}}, {"plain"}, {"a b -> b a"}}, 60);
}

TEST(EveryInstructionSet, RowsThatShareACacheSetEqualTheReference) {
    checkFamily({{{16, 4096}, {35, 2048}, {64, 1024}}, {"plain"}, {"a b -> b a"}}, 30);
}

// A short axis has its border in a table, and a long one is cut.
TEST(EveryInstructionSet, BordersEqualTheReference) {
    checkFamily({{{2, 5, 30, 28}, {1, 2, 90, 100}, {1, 1, 4, 4200}, {30, 3, 4, 4}},
                 {"NCHW", "NHWC"},
                 {"pad:h=1+1,w=1+1,mode=reflect", "pad:h=2+0,w=3+2,mode=replicate", "pad:h=1+1,w=2+2",
                  "pad:h=1+1,w=1+1,mode=reflect | NHWC"}},
                150);
}

TEST(EveryInstructionSet, FewChannelsEqualTheReference) {
    const std::vector<std::string> layouts = {"NCHW", "NHWC", "NC1HWC0_C04", "FRACTAL_Z_C04", "nChw16c"};
    checkFamily({{{40, 3, 7, 7}, {2, 3, 16, 32}, {2, 2, 16, 16}, {1, 4, 33, 31}}, layouts, layouts}, 200);
}

TEST(EveryInstructionSet, PairsOfNibblesEqualTheReference) {
    const std::vector<std::string> layouts = {
        "NCHW", "NHWC", "NCHW64", "NCHW32", "n c h w -> n h w[::-1] c[::-1]", "pad:c=1+1,w=2+1 | NHWC"};
    checkFamily({{{1, 128, 12, 24}, {1, 70, 18, 15}, {1, 65, 9, 30}, {1, 6, 21, 51}}, layouts, layouts, {DType::Int4}},
                200);
}

/// Every pattern of a narrow type. For a wide one, the neighbourhood of each tie and limit of the narrower types.
std::vector<std::uint64_t> testingBits(DType dtype) {
    std::vector<std::uint64_t> bits;
    const std::uint64_t mask = lowBits(bitsOf(dtype));
    if (bitsOf(dtype) <= 16) {
        for (std::uint64_t value = 0; value <= mask; ++value) bits.push_back(value);
        return bits;
    }
    for (int exponent = -152; exponent <= 129; ++exponent) {
        for (const int place : {1, 2, 3, 4, 8, 11, 16, 24}) {
            for (const double fraction : {0.0, 1.0, 3.0, std::ldexp(1.0, place) - 1}) {
                const double value = std::ldexp(1 + std::ldexp(fraction, -place), exponent);
                for (const double signedValue : {value, -value}) {
                    const std::uint64_t centre = encode(fromDouble(signedValue), formatOf(dtype), {});
                    bits.insert(bits.end(), {(centre - 1) & mask, centre, (centre + 1) & mask});
                }
            }
        }
    }
    std::ranges::sort(bits);
    bits.erase(std::unique(bits.begin(), bits.end()), bits.end());
    Random random(2);
    for (int count = 0; count < 3001; ++count) bits.push_back(random.engine()() & mask);
    bits.insert(bits.end(),
                {0, mask, highestBits(dtype), (highestBits(dtype) + 1) & mask, (highestBits(dtype) + 2) & mask});
    return bits;
}

/// One element to a whole number of bytes, as a RunCast takes them.
std::vector<std::byte> unpacked(const std::vector<std::uint64_t>& bits, DType dtype) {
    const std::size_t width = unpackedBytesOf(dtype);
    std::vector<std::byte> bytes(bits.size() * width);
    for (std::size_t at = 0; at < bits.size(); ++at) std::memcpy(&bytes[at * width], &bits[at], width);
    return bytes;
}

void expectScalarBits(const ScalarCast& cast, const std::vector<std::uint64_t>& bits, const std::vector<std::byte>& in,
                      DType to) {
    std::vector<std::uint64_t> results(bits.size());
    std::ranges::transform(bits, results.begin(), [&](std::uint64_t one) { return castBits(one, cast); });
    const std::vector<std::byte> expected = unpacked(results, to);
    bool triedPlainLoop = false;
    onEveryInstructionSet([&](std::int64_t /*target*/) {
        const cpu::RunCast runCast(cast);
        // A route without vector kernels is the same code for every set.
        if (!runCast.streams() && std::exchange(triedPlainLoop, true)) return;
        std::vector<std::byte> found(expected.size());
        runCast.run(in.data(), std::ssize(bits), found.data());
        if (std::memcmp(found.data(), expected.data(), found.size()) == 0) return;
        const std::size_t at = (std::ranges::mismatch(found, expected).in1 - found.begin()) / unpackedBytesOf(to);
        FAIL() << "the bits " << bits[at] << " did not give " << results[at];
    });
}

TEST(EveryInstructionSet, EveryCastGivesTheScalarBits) {
    const std::array<CastOptions, 4> options = {
        {{}, {.saturate = true}, {.rescale = Rescale{}}, {true, Rescale{-0.3, 2.5}}}};
    for (const DTypeInfo& from : kDTypes) {
        const std::vector<std::uint64_t> bits = testingBits(from.dtype);
        const std::vector<std::byte> in = unpacked(bits, from.dtype);
        for (const DTypeInfo& to : kDTypes) {
            for (std::size_t option = 0; option < options.size() && !HasFailure(); ++option) {
                SCOPED_TRACE(testing::Message() << from.name << " to " << to.name << ", options " << option);
                expectScalarBits(makeScalarCast(from.dtype, to.dtype, options[option]), bits, in, to.dtype);
            }
        }
    }
}

}  // namespace
}  // namespace layoutscope
