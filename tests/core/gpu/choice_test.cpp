#include <gmock/gmock.h>

#include <thread>

#include "core/convert/card_costs.h"
#include "core/convert/converter.h"
#include "core/convert/cpu/cpu_backend.h"
#include "core/convert/cuda/cuda_backend.h"
#include "core/view/slot_buffer.h"
#include "tests/core/gpu/rig.h"

namespace layoutscope::gpu {
namespace {

using testing::HasSubstr;

/// Times are told to the costs, never measured. The conversion reads 100 MB and writes as much.
class Costs : public testing::Test {
protected:
    static constexpr std::int64_t kBytes = 100'000'000;

    static Conversion largeConversion() {
        const Tensor source(
            {.storage = std::make_shared<Buffer>(kBytes), .dtype = DType::UInt8, .shape = {10'000, 10'000}});
        return {source, Layout::make("a b -> b a", source.shape(), DType::UInt8), DType::UInt8};
    }

    bool onCard(const CardState& card) { return costs.choose(conversion, kBytes, card).onCard; }
    void cpuTook(double seconds, const CardState& card) { costs.recordCpu(conversion, kBytes, seconds, card); }

    const CardState cold{};
    const CardState started{.started = true};
    const CardState holding{.started = true, .heldBytes = kBytes};
    CardCosts costs;
    Conversion conversion = largeConversion();
};

TEST_F(Costs, OneOrdinaryConversionIsNotWorthStartingTheCard) {
    const CardCosts::Verdict verdict = costs.choose(conversion, kBytes, cold);
    EXPECT_FALSE(verdict.onCard);
    EXPECT_THAT(verdict.reason, HasSubstr("not worth starting a GPU"));
}

TEST_F(Costs, ASlowGatherIsUnlessTheDriverMustCompile) {
    costs.recordCpu(conversion, kBytes / 10, 0.2, cold);
    EXPECT_TRUE(onCard(cold));
    // 500 ms to start, and 10 each way.
    EXPECT_EQ(costs.choose(conversion, kBytes, cold).reason, "expected 2.0 s on the CPU, 520 ms on a GPU");
    EXPECT_FALSE(onCard({.compilesFirst = true}));
    conversion.layout = Layout::plain(conversion.source.shape());
    EXPECT_FALSE(onCard(cold));
}

TEST_F(Costs, TheSourceIsSentOnceRepeatsWouldHavePaidForIt) {
    // The card takes 10.1 ms, and 10 to get the source, so each turn of the CPU loses 3.9.
    cpuTook(0.014, started);
    EXPECT_TRUE(onCard(holding));
    EXPECT_FALSE(onCard(started));
    cpuTook(0.014, started);
    EXPECT_TRUE(onCard(started));
    EXPECT_FALSE(onCard({.started = true, .canHold = false}));
    conversion = largeConversion();
    EXPECT_FALSE(onCard(started));
}

TEST_F(Costs, AFasterCpuKeepsTheWorkHoweverOftenItIsRepeated) {
    for (int turn = 0; turn < 1000; ++turn) cpuTook(0.005, holding);
    EXPECT_FALSE(onCard(holding));
}

TEST_F(Costs, ACardOrABusThatProvesSlowLosesTheWork) {
    cpuTook(0.05, holding);
    EXPECT_FALSE(onCard({.started = true, .heldBytes = kBytes, .uploadedBytes = kBytes, .uploadSeconds = 1}));
    costs.recordCard(conversion, kBytes, 2, cold, holding);  // Its start is not held against it.
    EXPECT_TRUE(onCard(holding));
    costs.recordCard(conversion, kBytes, 0.06, holding, holding);
    EXPECT_FALSE(onCard(holding));
}

TEST_F(Costs, ACardThatFailedIsTriedAgainAfterItsRest) {
    cpuTook(10, holding);
    const CardCosts::Clock::time_point now = CardCosts::Clock::now();
    costs.recordFailure("it fell over", now);
    EXPECT_FALSE(costs.choose(conversion, kBytes, holding, now + CardCosts::kRest / 2).onCard);
    EXPECT_TRUE(costs.choose(conversion, kBytes, holding, now + CardCosts::kRest).onCard);
}

TEST(MachineCode, ServesLaterCardsOfItsOwnGenerationAlone) {
    const auto compiles = [](int card) {
        return compilesFirst({.computeCapability = card, .machineCode = {75, 86, 100}});
    };
    for (const int card : {75, 86, 89, 100, 103}) EXPECT_FALSE(compiles(card)) << card;
    for (const int card : {80, 90, 110, 120}) EXPECT_TRUE(compiles(card)) << card;
}

class StandIn : public testing::Test {
protected:
    void useLimits(TransferLimits limits) {
        transfers = std::make_shared<Transfers>(device, limits);
        backends = {makeCudaBackend(transfers), makeCpuBackend()};
    }
    void SetUp() override { useLimits({}); }

    std::shared_ptr<HostDevice> device = std::make_shared<HostDevice>();
    std::shared_ptr<Transfers> transfers;
    Backends backends;
    Conversion conversion = conversionOf({{64, 32, 8, 8}, DType::Float32, "NCHW", DType::Float32, "NHWC"});
    const std::int64_t sourceBytes = conversion.resultBytes();
};

TEST_F(StandIn, AutoDoesNotEvenLoadTheDriverForOrdinaryWork) {
    const RunReport report = Converter("auto", backends).convert(conversion).report;
    EXPECT_EQ(report.backend, "cpu");
    EXPECT_THAT(report.reason, HasSubstr("not worth starting a GPU"));
    EXPECT_EQ(device->counts.questions, 0);
    EXPECT_EQ(Converter("cpu", backends).convert(conversion).report.reason, "");
}

TEST_F(StandIn, AutoSaysThatTheCardHoldsTheSource) {
    std::ignore = Converter("cuda", backends).convert(conversion);
    makeCpuSeemSlow(*backends.front(), conversion);
    const BackendChoice choice = Converter("auto", backends).choiceFor(conversion);
    EXPECT_EQ(choice.backend, "cuda");
    EXPECT_THAT(choice.reason, HasSubstr("on a GPU that holds the source"));
}

TEST_F(StandIn, AutoKeepsTheWindowsPiecesOffTheCard) {
    makeCpuSeemSlow(*backends.front(), conversion);
    const SlotBuffer buffer(conversion, Converter("auto", backends), {.wholeSlots = 2});
    EXPECT_EQ(buffer.report().reason, "too little at a time for a GPU");
    EXPECT_EQ(device->counts.questions, 0);
}

TEST_F(StandIn, LaterPiecesAskNothingAllocateNothingAndSendNothing) {
    constexpr std::int64_t kSlots = 1 << 14;
    ASSERT_TRUE(matchesReference(*backends.front(), conversion, {0, kSlots}));
    device->counts = {};
    for (std::int64_t begin = kSlots; begin < conversion.layout.slotCount(); begin += kSlots)
        EXPECT_TRUE(matchesReference(*backends.front(), conversion, {begin, begin + kSlots}));
    EXPECT_EQ(device->counts.questions, 0);
    EXPECT_EQ(device->counts.bytesToCard, 0);
}

TEST_F(StandIn, AnEighthOfTheFreeMemoryIsEnough) {
    for (const std::int64_t timesTheSource : {4, 8, 10}) {
        useLimits({.smallestPieceBytes = 256});
        device->found.memoryBytes = timesTheSource * sourceBytes;
        device->counts = {};
        EXPECT_TRUE(matchesReference(*backends.front(), conversion));
        EXPECT_LE(device->counts.peakBytes, device->found.memoryBytes / 8);
    }
}

TEST_F(StandIn, AllIsGivenBackWhenIdleAndSentAgainWhenNeeded) {
    useLimits({.idleTime = std::chrono::milliseconds(1)});
    for (int round = 0; round < 2; ++round) {
        EXPECT_TRUE(matchesReference(*backends.front(), conversion));
        const auto isHeld = [&] { return transfers->stateFor(conversion.source.stored()).heldBytes > 0; };
        for (int wait = 0; wait < 6000 && isHeld(); ++wait) std::this_thread::sleep_for(std::chrono::milliseconds(10));
        ASSERT_FALSE(isHeld());
        EXPECT_EQ(device->freeBytes(), device->found.memoryBytes);
        EXPECT_GE(std::exchange(device->counts.bytesToCard, 0), sourceBytes);
    }
}

}  // namespace
}  // namespace layoutscope::gpu
