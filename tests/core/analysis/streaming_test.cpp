// Tensors too large to be copied, which are made as they are read.

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "core/analysis/explain/explain_values.h"
#include "core/analysis/measure/slot_values.h"
#include "core/analysis/probe/packer_check.h"
#include "core/convert/when_read.h"
#include "core/io/bytes.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/guarded_mapping.h"
#include "core/values/field_reader.h"
#include "tests/core/analysis/made_tensors.h"

namespace layoutscope {
namespace {

/// As float32 it is past twice kMostHeldBytes.
const Shape kLarge{2, 40, 500, 421};

Tensor converted(const Tensor& source, std::string_view layout, DType dtype) {
    return Converter("cpu").convert({source, Layout::make(layout, source.shape(), dtype), dtype}).tensor;
}

/// Each element is its position plus 1.
Tensor positionsOf(const Shape& shape) {
    return converted(ProbeCode(shape, DType::Int32).probe(0), "plain", DType::Int32);
}

/// Bell-shaped, and all but unique.
Tensor noiseOf(const Shape& shape) {
    const auto buffer = std::make_shared<Buffer>(bytesFor(DType::Float32, elementCount(shape)));
    auto* values = reinterpret_cast<float*>(buffer->writable().data());
    std::uint64_t state = 1;
    for (std::int64_t i = 0, count = elementCount(shape); i < count; ++i) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = (static_cast<float>(state >> 44) - static_cast<float>(state >> 24 & 0xFFFFF)) * 0x1p-19F;
    }
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = shape});
}

TEST(Streaming, ALargeTransposedArrayIsMadeDenseAsItIsRead) {
    StoredArray array = positionsOf({3000, 3001}).stored();
    array.shape = {3001, 3000};
    array.strideElems = {1, 3001};
    const StoredArray dense = densified(array);
    ASSERT_NE(dense.storage->computed(), nullptr);
    EXPECT_EQ(dense.bitsAt(5 * 3000 + 7), 7U * 3001 + 5 + 1);
    std::vector<double> row(3000);
    Values(Tensor(dense)).read({6000, 9000}, row.data());
    for (std::int64_t i = 0; i < 3000; ++i) ASSERT_EQ(row[i], static_cast<double>(i * 3001 + 2 + 1));
}

TEST(Streaming, ASliceOfAFourBitTensorKeepsItsTypeAndItsStorage) {
    const auto nibbles = std::make_shared<Buffer>(6000 * 3000);
    nibbles->writable()[5000 * 3000 + 100] = std::byte{0xF3};
    nibbles->writable()[5001 * 3000 + 100] = std::byte{0x78};
    const Tensor tensor({.storage = nibbles, .dtype = DType::Int4, .shape = {6000, 6000}});
    nibbles->writable()[5000 * 3000 + 101] = std::byte{0x05};
    nibbles->writable()[5001 * 3000 + 101] = std::byte{0x0E};
    for (const auto& [begin, expected] : {std::pair(200, std::array<float, 4>{3, -1, -8, 7}), {201, {-1, 5, 7, -2}}}) {
        const Values slice = Values(tensor).slice(1, begin, 2);
        EXPECT_EQ(&slice.storage(), nibbles.get());
        EXPECT_EQ(slice.dtype(), DType::Int4);
        std::array<float, 4> values{};
        slice.read({10'000, 10'004}, values.data());
        EXPECT_EQ(values, expected);
        EXPECT_EQ(slice.at(10'001), expected[1]);
    }
}

TEST(Streaming, SlotsThatAreReadInOrderAreWorkedOutInRuns) {
    constexpr std::int64_t kCount = 100'000;
    std::int64_t calls = 0;
    std::int64_t asked = 0;
    const auto countingFrom = [&](std::int32_t start) {
        return computedArray(DType::Int32, {kCount}, [&, start](std::int64_t first, std::int64_t many, std::byte* out) {
            EXPECT_LE(first + many, kCount);
            ++calls;
            asked += many;
            for (std::int64_t i = 0; i < many; ++i) {
                const auto value = static_cast<std::int32_t>(start + first + i);
                std::memcpy(out + i * sizeof value, &value, sizeof value);
            }
        });
    };
    const SlotValues a(countingFrom(0), {DType::Int32});
    const SlotValues b(countingFrom(7), {DType::Int32});
    for (std::int64_t slot = 0; slot < kCount; ++slot)
        ASSERT_EQ(std::pair(a[slot], b[slot] - 7), std::pair(slot * 1.0, slot * 1.0));
    EXPECT_LT(calls, 50);

    asked = 0;
    for (std::int64_t slot = 50'000; slot > 0; slot -= 500) ASSERT_EQ(a[slot], slot);
    EXPECT_EQ(asked, 100);

    // Under other readings, the bytes are 34 12 00 00 35 12 00 00.
    const StoredArray array = countingFrom(0x1234);
    const SlotValues swapped(array, {DType::UInt16, true, 1});
    const SlotValues nibbles(array, {DType::UInt4});
    EXPECT_EQ((std::array{swapped[0], swapped[1], swapped[2]}), (std::array<double, 3>{0x1200, 0x35, 0x1200}));
    EXPECT_EQ((std::array{nibbles[0], nibbles[1], nibbles[2], nibbles[8]}), (std::array<double, 4>{4, 3, 2, 5}));
}

TEST(Streaming, AFewWrongValuesAreLocatedOrElseExplained) {
    const Tensor reference = noiseOf({42'000, 101});
    const auto bytes = Buffer::copyOf(reference.stored().footprint());
    const std::span values(reinterpret_cast<float*>(bytes->writable().data()), 42'000 * 101);
    const auto explained = [&] { return explain(reference, bareBytes(std::as_bytes(values))); };
    const float right = std::exchange(values[65'535], 9.0F);
    const Explanation stray = explained();
    ASSERT_EQ(stray.verdict, Verdict::Partial);
    EXPECT_EQ(stray.candidates.front().mismatched, 1);
    EXPECT_EQ(stray.candidates.front().mismatches.first, 65'535);

    values[65'535] = right;
    std::ranges::swap_ranges(values.subspan(1010, 101), values.subspan(3030, 101));
    const Explanation swapped = explained();
    ASSERT_EQ(swapped.verdict, Verdict::Explained);
    EXPECT_TRUE(swapped.candidates.front().has(Fault::MovedRuns));
}

TEST(Streaming, AnUnnamedLayoutIsRecoveredAndRestoredInPieces) {
    const Tensor reference = noiseOf(kLarge);
    const Suspect suspect = bareBytes(converted(reference, "n (c1 c0) h w -> c1 h n w c0, c0=24", DType::Float16));
    const Explanation found = explain(reference, suspect);
    ASSERT_EQ(found.verdict, Verdict::Explained);
    const Tensor wanted = converted(converted(reference, "plain", DType::Float16), "plain", DType::Float32);
    std::string_view left = viewOf(wanted.stored().footprint());
    restoreInPieces(reference, suspect, found.candidates.front(), [&](std::span<const std::byte> piece) {
        EXPECT_LE(std::ssize(piece), kMostHeldBytes);
        EXPECT_TRUE(left.starts_with(viewOf(piece)));
        left.remove_prefix(piece.size());
    });
    EXPECT_TRUE(left.empty());
}

TEST(Streaming, MovedValuesAreRestoredInATemporaryFile) {
    const Tensor reference = noiseOf({170'000, 101});
    const auto bytes = Buffer::copyOf(reference.stored().footprint());
    const std::span<std::byte> rows = bytes->writable();
    std::ranges::swap_ranges(rows.first(404), rows.last(404));
    const Suspect suspect = bareBytes(rows);
    const Explanation found = explain(reference, suspect);
    ASSERT_EQ(found.verdict, Verdict::Explained);
    std::string_view left = viewOf(reference.stored().footprint());
    restoreInPieces(reference, suspect, found.candidates.front(), [&](std::span<const std::byte> piece) {
        EXPECT_NE(GuardedMapping::ownerOf(piece.data()), nullptr);
        EXPECT_TRUE(left.starts_with(viewOf(piece)));
        left.remove_prefix(piece.size());
    });
    EXPECT_TRUE(left.empty());
}

TEST(Streaming, AnUnnamedLayoutIsRecoveredFromALargeBigEndianFile) {
    const Tensor reference = noiseOf({2, 48, 600, 600});
    StoredArray swapped = converted(reference, "n (c1 c0) h w -> c1 h n w c0, c0=24", DType::Float16).stored();
    const auto bytes = Buffer::copyOf(swapped.footprint());
    const std::span<std::byte> pairs = bytes->writable();
    for (std::size_t i = 0; i < pairs.size(); i += 2) std::swap(pairs[i], pairs[i + 1]);
    swapped.storage = bytes;
    swapped.bigEndian = true;
    const Explanation found = explain(reference, {.tensor = Tensor(swapped), .labelled = true});
    ASSERT_EQ(found.verdict, Verdict::Explained);
    EXPECT_EQ(found.candidates.front().layout.slotOf({1, 25, 2, 3}), (((600 + 2) * 2 + 1) * 600 + 3) * 24 + 1);
}

TEST(Streaming, ALargeDumpThatEndsEarlyIsMissingItsEnd) {
    const Tensor reference = noiseOf(kLarge);
    const std::span<const std::byte> bytes = reference.stored().footprint();
    const Suspect suspect = bareBytes(bytes.first(bytes.size() - 4000));
    const Explanation found = explain(reference, suspect);
    ASSERT_FALSE(found.candidates.empty());
    EXPECT_EQ(found.candidates.front().missing, 1000);
    EXPECT_EQ(found.candidates.front().mismatches.first, elementCount(kLarge) - 1000);
}

TEST(Streaming, LargeProbesAreCheckedWithoutBeingHeld) {
    const Shape shape{1, 20, 700, 601};
    const ProbeCode code(shape, DType::Int16);
    const Layout intended = Layout::make("NC1HWC0", shape, DType::Int16);
    std::vector<StoredArray> outputs;
    for (const int which : {0, 1}) outputs.push_back(converted(code.probe(which), "NC1HWC0", DType::Int16).stored());
    EXPECT_TRUE(checkPacker(code, outputs, intended).passes());

    // The lowest digit of one element is lost.
    const std::int64_t slot = intended.slotOf({0, 17, 650, 3});
    const auto bytes = Buffer::copyOf(outputs[0].footprint());
    std::ranges::fill(bytes->writable().subspan(2 * slot, 2), std::byte{0});
    outputs[0].storage = bytes;
    const PackerCheck check = checkPacker(code, outputs, intended);
    EXPECT_NE(check.found.stored().storage->computed(), nullptr);
    EXPECT_EQ(check.departingSlots, 1);
    EXPECT_EQ(check.lostElements, 1);
    EXPECT_EQ(check.firstDeparture.value().slot, slot);
}

TEST(Streaming, RunsOfPackedFieldsAreThoseOfTheirBits) {
    // Words down the columns, as GPTQ has them, and the same in row-major order.
    const Tensor noise = noiseOf({70, 3});
    StoredArray words = noise.stored();
    words.dtype = DType::UInt32;
    StoredArray across = words;
    across.shape = {3, 70};
    across.strideElems = {1, 3};
    for (const StoredArray& stream : {words, across}) {
        for (const int bits : {1, 2, 4, 8}) {
            const std::int64_t count = 210 * 32 / bits;
            const FieldReader reader({.words = stream, .bits = bits}, {count}, "codes");
            std::vector<float> numbers(count - 4);
            reader.read({1, count - 3}, numbers.data());
            for (std::int64_t i = 1; i < count - 3; ++i) {
                const std::uint64_t field = stream.bitsAt(i * bits / 32) >> (i * bits % 32) & ((1U << bits) - 1);
                ASSERT_EQ(numbers[i - 1], static_cast<float>(field)) << bits << " bits, at " << i;
            }
        }
    }
}

}  // namespace
}  // namespace layoutscope
