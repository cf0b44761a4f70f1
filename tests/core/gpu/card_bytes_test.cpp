#include "core/convert/cuda/card_bytes.h"

#include <gmock/gmock.h>

#include "core/base/arithmetic.h"
#include "core/convert/converter.h"
#include "tests/core/gpu/rig.h"

namespace layoutscope::gpu {
namespace {

class SourceOnCard : public OnDevice {
protected:
    /// Moves the source to the card, with element (0, 0, ...) so many bytes past a vector's start.
    CardBytes move(Conversion& conversion, TransferLimits limits = kSmallStaging, std::int64_t shiftBytes = 0) const {
        const std::shared_ptr<Transfers> transfers = makeTransfers(limits);
        StoredArray array = conversion.source.stored();
        const std::span<const std::byte> bytes = array.footprint();
        array.offsetBytes = bytes.empty() ? 0 : array.data() - bytes.data();
        const std::int64_t start = roundUp(array.offsetBytes, kVectorBytes) - array.offsetBytes + shiftBytes;
        const Allocation memory = device->allocate(roundUp(start + std::ssize(bytes) + 1, kVectorBytes), "the test");
        transfers->staging().upload(memory.get() + start, bytes);
        CardBytes card(transfers, {memory, memory.get() + start}, std::ssize(bytes));
        array.storage = card.storage;
        conversion.source = Tensor(array, conversion.source.layout());
        return card;
    }

    Conversion image = conversionOf({{2, 20, 64, 64}, DType::Float32, "NCHW", DType::Float16, "NC1HWC0"});
};

TEST_P(SourceOnCard, RandomConversionsMatchTheReferenceAtAnyAlignment) {
    for (int seed = 0; seed < 200; ++seed) {
        Random random(seed);
        Conversion conversion = randomConversion(random);
        const Tensor expected = Converter("reference").convert(conversion).tensor;
        const std::int64_t shiftBytes = random.chance(50) ? 0 : random.between(1, kVectorBytes - 1);
        const CardBytes source = move(conversion, seed % 2 == 0 ? kSmallStaging : kTinyCard, shiftBytes);
        const CardBytes result = convertOnCard(conversion, source);
        ASSERT_TRUE(std::ranges::equal(result.storage->bytes(), expected.stored().footprint())) << "seed " << seed;
    }
}

TEST_P(SourceOnCard, OnlySamplesAndTablesCrossTheBus) {
    if (!host) GTEST_SKIP() << "only the stand-in counts its transfers";
    const CardBytes source = move(image);
    host->counts = {};
    std::ignore = convertOnCard(image, source);
    EXPECT_LT(host->counts.bytesToHost, 1000);
    EXPECT_LT(host->counts.bytesToCard, std::ssize(source.bytes) / 10);
}

TEST_P(SourceOnCard, AWrongResultIsAnError) {
    if (!host) GTEST_SKIP() << "only the stand-in can be made to fail";
    const CardBytes source = move(image);
    host->launchesDoNothing = true;
    EXPECT_THAT([&] { std::ignore = convertOnCard(image, source); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("but the reference has")));
}

TEST_P(SourceOnCard, ItStopsWhenAsked) {
    const CardBytes source = move(image);
    const std::stop_source stop;
    stop.request_stop();
    EXPECT_THROW(std::ignore = convertOnCard(image, source, stop.get_token()), Cancelled);
}

INSTANTIATE_TEST_SUITE_P(Gpu, SourceOnCard, testing::Values(Place::Host, Place::Card), placeName);

}  // namespace
}  // namespace layoutscope::gpu
