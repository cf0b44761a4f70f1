#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "core/convert/cuda/cuda_backend.h"
#include "core/convert/cuda/program.h"
#include "core/convert/cuda/tile_kernels.h"
#include "core/convert/reference.h"
#include "tests/core/gpu/rig.h"

namespace layoutscope::gpu {
namespace {

using enum DType;
constexpr std::string_view kTranspose = "a b -> b a";

/// The benchmark's conversions, with fewer tiles.
const std::vector<Case> kCommonCases = {
    {{1, 256, 8, 56}, Float32, "NCHW", Float32, "NHWC"},    {{1, 256, 8, 56}, Float32, "NHWC", Float32, "NCHW"},
    {{1, 3, 16, 1920}, UInt8, "NHWC", Float32, "NCHW"},     {{1, 26, 56, 56}, Float16, "NCHW", Float16, "NC1HWC0"},
    {{1, 26, 56, 56}, Float32, "NCHW", Float16, "NC1HWC0"}, {{1, 26, 56, 56}, Float16, "NC1HWC0", Float32, "NCHW"},
    {{128, 128, 3, 3}, Float32, "OIHW", Float32, "HWIO"},   {{32, 256, 3, 3}, Float16, "OIHW", Float16, "OIhw16i16o"},
    {{128, 1024}, Float16, "plain", Float16, "FRACTAL_NZ"}, {{1, 64, 56, 56}, Int8, "NCHW", Int8, "NCHW32"},
    {{256, 512}, Float16, "plain", Float16, kTranspose},    {{64, 1024}, Float32, "plain", BFloat16, "plain"},
    {{64, 1024}, Float32, "plain", Float8E4M3Fn, "plain"},  {{1, 64, 32, 32}, Int4, "NCHW", Int4, "NCHW64"},
};

/// Rows and images that start anywhere in a vector.
const std::vector<Case> kOddCases = {
    {{5, 251, 9, 15}, Float32, "NCHW", Float32, "NHWC"}, {{17, 37, 23, 25}, UInt8, "NHWC", UInt8, "NCHW"},
    {{301, 255}, Float16, "plain", Float16, kTranspose}, {{9, 510, 7, 7}, Float16, "NCHW", Float16, "NC1HWC0"},
    {{5, 5, 63, 65}, Float32, "NCHW", Float16, "NHWC"},  {{17, 3, 55, 57}, UInt8, "NHWC", Float32, "NCHW"},
    {{33, 125, 7, 7}, Int4, "NCHW", Int4, "NCHW64"},
};

class SparseStorage final : public Storage {
public:
    explicit SparseStorage(std::int64_t sizeBytes) : m_memory(sparseMemory(sizeBytes)), m_sizeBytes(sizeBytes) {}
    [[nodiscard]] std::span<const std::byte> bytes() const override { return writable(); }
    [[nodiscard]] std::span<std::byte> writable() const { return {m_memory.get(), m_sizeBytes}; }

private:
    Allocation m_memory;
    std::size_t m_sizeBytes;
};

void randomise(std::span<std::byte> bytes, Random& random) {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.between(1, 255));
}

template <typename Bits>
Tensor tensorOfBits(const std::vector<Bits>& bits, DType dtype) {
    return Tensor(
        {.storage = Buffer::copyOf(std::as_bytes(std::span(bits))), .dtype = dtype, .shape = {std::ssize(bits)}});
}

class Kernels : public OnDevice {
protected:
    void expectRandomConversionsMatch(TransferLimits limits, int firstSeed, int count, std::int64_t maxElements) {
        const auto backend = makeCudaBackend(makeTransfers(limits));
        for (int seed = firstSeed; seed < firstSeed + count; ++seed) {
            Random random(seed);
            const Conversion conversion = randomConversion(random, maxElements);
            ASSERT_TRUE(matchesReference(*backend, conversion, randomRange(random, conversion))) << "seed " << seed;
        }
    }
};

TEST_P(Kernels, RandomConversionsMatchTheReference) {
    expectRandomConversionsMatch(kSmallStaging, 0, 500, 2000);
}

TEST_P(Kernels, ATensorLargerThanTheCardGoesInPieces) {
    expectRandomConversionsMatch(kTinyCard, 1000, 200, 2000);
    if (host) {
        EXPECT_GT(host->counts.bytesToCard, 100 * kTinyCard.pieceBytes);
    }
}

TEST_P(Kernels, RandomLayoutsOfManyTilesMatchTheReference) {
    constexpr auto kCasts = std::to_array<std::pair<DType, DType>>({{Int4, Int4},
                                                                    {Int8, Int8},
                                                                    {Float16, Float16},
                                                                    {Float32, Float32},
                                                                    {Int64, Int64},
                                                                    {UInt8, Float32},
                                                                    {Int8, Float8E5M2},
                                                                    {UInt8, BFloat16},
                                                                    {Int8, Int32},
                                                                    {Float16, Float32},
                                                                    {BFloat16, Float16},
                                                                    {Float32, Float16},
                                                                    {Float32, Float8E4M3Fn}});
    const auto backend = makeCudaBackend(makeTransfers());
    for (int seed = 0; seed < 130; ++seed) {
        Random random(seed);
        const auto [from, to] = kCasts[seed % kCasts.size()];
        const Shape shape = randomShape(random, 60'000);
        const Layout source = random.chance(70) ? Layout::plain(shape) : randomLayout(random, shape, from, 120'000);
        Conversion conversion{randomTensor(random, source, from), randomLayout(random, shape, to, 120'000), to};
        conversion.fillBits = random.engine()() & lowBits(bitsOf(to));
        ASSERT_TRUE(matchesReference(*backend, conversion, randomRange(random, conversion))) << "seed " << seed;
    }
    if (host) {
        EXPECT_GT(host->counts.runsLaunches, 5);
        EXPECT_GT(host->counts.transposeLaunches, 40);
        EXPECT_GT(host->counts.gatherLaunches, 5);
    }
}

TEST_P(Kernels, RandomConversionsMatchInMemoryThatOthersUsed) {
    expectRandomConversionsMatch({.stagingBytes = 1 << 16}, 9000, 150, 20'000);
}

TEST_P(Kernels, RememberedTilesServeRangesThatStartAnywhere) {
    const auto backend = makeCudaBackend(makeTransfers());
    for (const std::string_view target : {"plain", "NHWC", "NC1HWC0"}) {
        const Conversion conversion = conversionOf({{40, 5, 15, 15}, UInt8, "NCHW", UInt8, target});
        for (std::int64_t begin = 0; begin < 20'000; begin += 375)
            ASSERT_TRUE(matchesReference(*backend, conversion, {begin, begin + 4500}));
    }
}

TEST_P(Kernels, CommonAndOddConversionsMatchTheReference) {
    const auto backend = makeCudaBackend(makeTransfers());
    for (const Case& spec : kCommonCases) EXPECT_TRUE(matchesReference(*backend, conversionOf(spec)));
    for (const Case& spec : kOddCases) EXPECT_TRUE(matchesReference(*backend, conversionOf(spec)));
}

TEST_P(Kernels, SmallOffsetTablesAreFoldedIntoTiles) {
    const auto backend = makeCudaBackend(makeTransfers());
    // The first two differ in nothing but their tables' entries, and must not share remembered tiles.
    for (const Case& spec :
         std::vector<Case>{{{4, 8, 14, 14}, Float32, "NCHW", Float16, "pad:h=2+2,w=2+2,mode=reflect"},
                           {{4, 8, 14, 14}, Float32, "NCHW", Float16, "pad:h=1+3,w=3+1,mode=reflect"},
                           {{512, 64}, Float16, "plain", Float16, "(r k) (c e) -> (r k) (c^k e), k=8, c=8, e=8"},
                           {{256, 24, 3, 3}, Float16, "NCHW", Float16, "FRACTAL_Z:groups=8"}}) {
        EXPECT_TRUE(matchesReference(*backend, conversionOf(spec)));
    }
    if (host) {
        EXPECT_EQ(host->counts.gatherLaunches, 0);
    }
}

TEST_P(Kernels, EveryPairOfDTypesMatchesTheReference) {
    const auto backend = makeCudaBackend(makeTransfers());
    for (const DTypeInfo& from : kDTypes) {
        for (const DTypeInfo& to : kDTypes) {
            ASSERT_TRUE(
                matchesReference(*backend, conversionOf({{32, 33}, from.dtype, "plain", to.dtype, kTranspose})));
        }
    }
}

TEST_P(Kernels, NativeCastsGiveTheReferenceBitsAtEveryTieAndLimit) {
    std::vector<std::uint16_t> halves(1 << 16);
    std::iota(halves.begin(), halves.end(), 0);
    // Every exponent, with fractions on and beside the ties of 2, 3, 7 and 10 bits and of their subnormals.
    std::vector<std::uint32_t> floats;
    for (std::uint32_t top = 0; top < 1 << 13; ++top) {
        for (const std::uint32_t rest : {0U, 0x1000U, 0x3000U, 0x8000U, 0x18000U, 0x7F000U, 0x78000U}) {
            for (const int nudge : {-1, 0, 1}) floats.push_back((top << 19 | rest) + nudge);
        }
    }
    const std::vector<std::pair<Tensor, std::vector<DType>>> sources = {
        {tensorOfBits(halves, Float16), {Float32, BFloat16}},
        {tensorOfBits(halves, BFloat16), {Float32, Float16}},
        {tensorOfBits(floats, Float32), {Float16, BFloat16, Float8E4M3Fn, Float8E5M2}}};
    const auto backend = makeCudaBackend(makeTransfers());
    for (const auto& [source, targets] : sources) {
        for (const DType to : targets) {
            for (const bool saturate : {false, true}) {
                EXPECT_TRUE(matchesReference(*backend, {source, source.layout(), to, {.saturate = saturate}}));
            }
        }
    }
    if (host) {
        EXPECT_EQ(host->counts.gatherLaunches, 0);
    }
}

TEST_P(Kernels, ASourcePastFourBillionElementsIsReadAtTheRightPlace) {
    const Shape shape{70'000, 64, 32, 32};
    constexpr std::int64_t kImageSlots = 64 * 32 * 32;
    const auto storage = std::make_shared<SparseStorage>(elementCount(shape));
    Random random(1);
    randomise(storage->writable().last(2 * kImageSlots), random);
    const Tensor source({.storage = storage, .dtype = UInt8, .shape = shape});
    if (host) host->found.memoryBytes = std::int64_t{8} << 30;
    const auto backend =
        makeCudaBackend(makeTransfers({.stagingBytes = 1 << 16, .cardBytes = INT64_MAX, .freeShare = 0.8}));
    for (const DType to : {UInt8, Float64}) {  // Tiles, then the gather kernel.
        const Conversion conversion{source, Layout::make("NHWC", shape, to), to};
        const std::int64_t end = conversion.layout.slotCount();
        EXPECT_TRUE(matchesReference(*backend, conversion, {end - 2 * kImageSlots, end}));
    }
}

INSTANTIATE_TEST_SUITE_P(Gpu, Kernels, testing::Values(Place::Host, Place::Card), placeName);

TEST(Tiles, TheLastOnesOfAHugeTransposeHave64BitOrigins) {
    constexpr std::int64_t kSide = 66'560;
    constexpr std::int64_t kCorner = 1024;
    const auto source = std::make_shared<SparseStorage>(kSide * kSide);
    const SparseStorage target(kSide * kSide);
    Random random(1);
    for (std::int64_t row = kSide - kCorner; row < kSide; ++row) {
        randomise(source->writable().subspan((row + 1) * kSide - kCorner, kCorner), random);
    }
    const Conversion conversion{Tensor({.storage = source, .dtype = UInt8, .shape = {kSide, kSide}}),
                                Layout::make(kTranspose, {kSide, kSide}, UInt8), UInt8};
    Program program(conversion);
    forEachNest(conversion, conversion.allSlots(), [&](const Nest& nest) { program.add(nest); });
    const auto tables = Buffer::copyOf(program.tables());
    const HostLaunch host{{source->bytes().data(), target.writable().data(), tables->bytes().data()},
                          source->bytes(),
                          target.bytes(),
                          tables->bytes()};
    for (const Launch& any : program.launches()) {
        const auto& launch = std::get<TileLaunch>(any);
        for (std::uint32_t block = 0; block < launch.blockCount; ++block) {
            const TileOrigin origin = locateTile(launch, block);
            if (std::min(origin.source, origin.target) >= (kSide - kCorner) * kSide)
                runBlockOnHost(launch, host, block);
        }
    }
    for (std::int64_t row = kSide - 128; row < kSide; ++row) {
        for (std::int64_t column = kSide - 128; column < kSide; ++column) {
            ASSERT_EQ(target.bytes()[row * kSide + column], source->bytes()[column * kSide + row]);
        }
    }
}

Traffic trafficOf(const Conversion& conversion,
                  const std::shared_ptr<HostDevice>& device = std::make_shared<HostDevice>()) {
    Traffic traffic;
    device->traffic = &traffic;
    std::vector<std::byte> out(conversion.resultBytes());
    makeCudaBackend(std::make_shared<Transfers>(device))->run(conversion, conversion.allSlots(), out);
    device->traffic = nullptr;
    return traffic;
}

TEST(Tiles, CommonConversionsUseWholeSectorsWideAccessesAndFreeBanks) {
    for (const Case& spec : kCommonCases) {
        const Conversion conversion = conversionOf(spec);
        SCOPED_TRACE(describe(conversion));
        const auto device = std::make_shared<HostDevice>();
        const Traffic traffic = trafficOf(conversion, device);
        EXPECT_EQ(device->counts.gatherLaunches, 0);
        EXPECT_EQ(traffic.stores.bytes, conversion.resultBytes());
        const int wider = std::max(bitsOf(spec.from), bitsOf(spec.to));
        EXPECT_GE(traffic.loads.bytes, traffic.loads.accesses * kVectorBytes * bitsOf(spec.from) / wider);
        EXPECT_EQ(traffic.stores.bytes, traffic.stores.accesses * kVectorBytes * bitsOf(spec.to) / wider);
        EXPECT_EQ(traffic.loads.sectors * 32, traffic.loads.bytes);
        EXPECT_EQ(traffic.stores.sectors * 32, traffic.stores.bytes);
        EXPECT_EQ(traffic.sharedStores.passes, traffic.sharedStores.idealPasses);
        // A partial block of channels has a few conflicts.
        const bool partial = conversion.layout.paddingCount() + conversion.source.layout().paddingCount() > 0;
        EXPECT_LE(traffic.sharedLoads.passes, traffic.sharedLoads.idealPasses * (partial ? 3 : 2) / 2);
    }
}

TEST(Tiles, OddPitchesAreReadInVectorsAndStoredInRuns) {
    for (const Case& spec : kOddCases) {
        const Conversion conversion = conversionOf(spec);
        SCOPED_TRACE(describe(conversion));
        const Traffic traffic = trafficOf(conversion);
        EXPECT_EQ(traffic.stores.bytes, conversion.resultBytes());
        EXPECT_GT(traffic.loads.bytes, traffic.loads.accesses * kVectorBytes * 9 / 10);
        EXPECT_GT(traffic.stores.accesses, traffic.stores.requests * kWarpThreads * 3 / 4);
    }
}

TEST(Divisor, IsExactUpToItsLimit) {
    Random random(1);
    for (int trial = 0; trial < 20'000; ++trial) {
        const std::int64_t divisor = random.between(1, kMaxCount >> random.between(0, 30));
        const Divisor fast = Divisor::of(divisor);
        const std::int64_t multiple = kMaxCount / divisor * divisor;
        for (const std::int64_t dividend : {divisor - 1, divisor, multiple - 1, multiple, kMaxCount}) {
            ASSERT_EQ(fast.quotient(dividend), dividend / divisor) << dividend << " / " << divisor;
        }
    }
}

TEST(Residence, TheSourceCrossesTheBusOnceWhileTargetsChange) {
    const auto device = std::make_shared<HostDevice>();
    const auto backend = makeCudaBackend(std::make_shared<Transfers>(device));
    Conversion conversion = conversionOf({{2, 64, 16, 16}, Float64, "NCHW", Float64, "NHWC"});
    const std::int64_t sourceBytes = conversion.resultBytes();
    EXPECT_TRUE(matchesReference(*backend, conversion));
    EXPECT_GE(std::exchange(device->counts.bytesToCard, 0), sourceBytes);

    conversion.layout = Layout::make("NC1HWC0", conversion.source.shape(), Float16);
    EXPECT_TRUE(matchesReference(*backend, conversion));
    EXPECT_LT(device->counts.bytesToCard, sourceBytes / 4);  // Tables alone.

    Random random(2);
    conversion.source = randomTensor(random, conversion.source.layout(), Float64);
    EXPECT_TRUE(matchesReference(*backend, conversion));
}

TEST(Residence, ATransposeLargerThanTheCardSendsItsSourceAboutOnce) {
    const auto device = std::make_shared<HostDevice>();
    device->found.memoryBytes = 1 << 20;
    const auto backend =
        makeCudaBackend(std::make_shared<Transfers>(device, TransferLimits{.smallestPieceBytes = 256}));
    const Conversion conversion = conversionOf({{512, 512}, Float64, "plain", Float64, kTranspose});
    EXPECT_TRUE(matchesReference(*backend, conversion));
    EXPECT_LT(device->counts.bytesToCard, conversion.resultBytes() * 5 / 4);
}

}  // namespace
}  // namespace layoutscope::gpu
