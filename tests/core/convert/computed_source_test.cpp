#include <gtest/gtest.h>

#include <atomic>
#include <cstring>

#include "core/convert/converter.h"
#include "core/convert/target.h"
#include "core/tensor/computed_storage.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

std::vector<std::byte> bytesOfRange(const Conversion& conversion, SlotRange range) {
    std::vector<std::byte> bytes(bytesFor(conversion.dtype, range.size()));
    Converter("cpu").convert(conversion, range, bytes);
    return bytes;
}

TEST(ComputedSource, ConvertsAsTheSameBytesInMemoryDo) {
    for (std::uint64_t seed = 0; seed < 400; ++seed) {
        Random random(seed);
        const Conversion inMemory = randomConversion(random);
        StoredArray array = inMemory.source.stored();
        const auto copy = [storage = array.storage](std::int64_t first, std::int64_t count, std::byte* out) {
            std::ranges::copy(storage->bytes().subspan(first, count), out);
        };
        array.storage = computedArray(DType::UInt8, {std::ssize(array.storage->bytes())}, copy).storage;
        Conversion computed = inMemory;
        computed.source = Tensor(array, inMemory.source.layout());

        const SlotRange range = randomRange(random, inMemory);
        ASSERT_EQ(bytesOfRange(computed, range), bytesOfRange(inMemory, range)) << seed << ": " << describe(inMemory);
        for (std::int64_t slot = 0; slot < std::min<std::int64_t>(elementCount(array.shape), 50); ++slot)
            ASSERT_EQ(array.bitsAt(slot), inMemory.source.stored().bitsAt(slot)) << seed;
    }
}

TEST(ComputedSource, WorksOutOnlyWhatIsAskedFor) {
    constexpr std::int64_t kSide = std::int64_t{1} << 20;  // Eight terabytes in all.
    std::atomic<std::int64_t> asked = 0;
    const auto count = [&asked](std::int64_t first, std::int64_t many, std::byte* out) {
        asked += many;
        for (std::int64_t position = first; position < first + many; ++position, out += sizeof position)
            std::memcpy(out, &position, sizeof position);
    };
    const Tensor positions(computedArray(DType::Int64, {kSide, kSide}, count));
    EXPECT_EQ(positions.bitsAt({7, 9}), 7 * kSide + 9);

    // Row 5 of the transpose, from its second element.
    std::array<std::int64_t, 3> column{};
    Converter("cpu").convert(makeConversion(positions, {.to = "h w -> w h"}), {5 * kSide + 1, 5 * kSide + 4},
                             std::as_writable_bytes(std::span(column)));
    EXPECT_EQ(column, (std::array{kSide + 5, 2 * kSide + 5, 3 * kSide + 5}));
    EXPECT_EQ(asked, 4);
}

TEST(ComputedSource, GivesBytesThatStartInsideAnElement) {
    const auto pairs = [](std::int64_t first, std::int64_t count, std::byte* out) {
        for (std::int64_t i = 0; i < 2 * count; ++i) out[i] = static_cast<std::byte>(2 * first + i);
    };
    StoredArray array = computedArray(DType::UInt16, {4}, pairs);
    array.offsetBytes = 3;
    array.shape = {2};
    EXPECT_EQ(array.bitsAt(1), 0x0605);
    EXPECT_EQ(array.footprint().back(), std::byte{6});
}

}  // namespace
}  // namespace layoutscope
