// Runs the generated undo() on the bytes of a file.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/search/changes/change.h"
#include "core/io/input.h"
#include "core/io/open.h"
#include "core/report/code/code.h"
#include "core/tensor/element.h"
#include "tests/core/report/code/python_fixture.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

/// Runs N.py on N.in for each N below the argument, and writes the result as float64 to N.out, and its shape.
constexpr const char* kUndoDriver = R"(
import sys
for number in range(int(sys.argv[1])):
    names = {}
    exec(compile(open(f"{number}.py", "rb").read(), f"{number}.py", "exec"), names)
    result = names["undo"](open(f"{number}.in", "rb").read())
    result.astype("float64").tofile(f"{number}.out")
    open(f"{number}.shape", "w").write(str(list(result.shape)))
)";

struct UndoCase {
    Transform transform;
    StoredArray stored;
    std::vector<double> expected;  ///< Row-major.
    double error = 0;
};

class UndoCode : public PythonTest {
protected:
    void SetUp() override {
        if (!pythonHas("numpy")) GTEST_SKIP() << "Python has no numpy";
    }

    /// The array of a file, as the readers give it.
    StoredArray storedIn(const std::string& bytes, const InputDescription& description = {}) {
        const Listing listing = openListing(folder.write(fmt::format("{}.data", m_files++), bytes), description);
        return readTensor(findTensor(listing, ""), description).tensor.stored();
    }

    StoredArray bareBytes(const std::vector<std::uint8_t>& bytes) {
        return storedIn(bytesOf(bytes), {.dtype = "uint8", .shape = "-1", .format = "raw"});
    }

    void expectUndone(const std::vector<UndoCase>& cases) {
        for (std::size_t at = 0; at < cases.size(); ++at) {
            const std::span<const std::byte> data = cases[at].stored.footprint();
            folder.write(fmt::format("{}.py", at), undoCode(cases[at].transform, cases[at].stored));
            folder.write(fmt::format("{}.in", at), bytesOf(std::vector(data.begin(), data.end())));
        }
        folder.write("driver.py", kUndoDriver);
        const Outcome outcome = python(fmt::format("driver.py {}", cases.size()));
        for (std::size_t at = 0; at < cases.size(); ++at) {
            const std::string code = folder.read(fmt::format("{}.py", at));
            ASSERT_EQ(folder.read(fmt::format("{}.shape", at)), shapeText(cases[at].transform.layout.shape()))
                << code << outcome.err;
            const std::string bytes = folder.read(fmt::format("{}.out", at));
            std::vector<double> found(bytes.size() / sizeof(double));
            std::ranges::copy(bytes, reinterpret_cast<char*>(found.data()));
            const auto alike = [&](double a, double b) {
                return a == b || std::abs(a - b) < cases[at].error || (std::isnan(a) && std::isnan(b));
            };
            EXPECT_TRUE(std::ranges::equal(found, cases[at].expected, alike))
                << fmt::format("{}\nis not\n{}\n", fmt::join(found, " "), fmt::join(cases[at].expected, " ")) << code;
        }
    }

private:
    int m_files = 0;
};

Transform transformOf(const char* layout, const Shape& shape, DType dtype, std::int64_t byteOffset = 0) {
    return {.layout = Layout::make(layout, shape, dtype), .dtype = dtype, .byteOffset = byteOffset};
}

TEST_F(UndoCode, FollowsAFilesByteOrderAndStrides) {
    const Transform turned = transformOf("a b -> b a", {2, 3}, DType::Int16);
    Transform swapped = turned;
    swapped.bigEndian = true;
    const std::string bigEndian = bytesOf<std::uint8_t>({0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6});
    const std::string counting = bytesOf<std::int16_t>({1, 2, 3, 4, 5, 6});
    const InputDescription rowsUpward{.dtype = "int16", .shape = "3,2", .offset = "12", .strides = "-3,1"};
    const std::vector<double> expected{1, 2, 3, 4, 5, 6};
    expectUndone({
        {turned, storedIn(npyFile(">i2", "(3, 2)", bigEndian)), expected},
        {swapped, storedIn(npyFile("<i2", "(3, 2)", bigEndian)), expected},
        {swapped, storedIn(npyFile(">i2", "(6,)", bytesOf<std::int16_t>({1, 4, 2, 5, 3, 6}))), expected},
        {turned, storedIn(npyFile("<i2", "(3, 2)", counting, true)), expected},
        {turned, storedIn(bytesOf<std::int16_t>({3, 6, 99, 2, 5, 99, 1, 4}), rowsUpward), expected},
    });
}

TEST_F(UndoCode, SkipsAHeaderAndSpareBytesAndFillsWhatIsMissing) {
    const Transform pair = transformOf("plain", {2}, DType::UInt16, 3);
    expectUndone({{pair, bareBytes({9, 9, 9, 1, 0, 2, 1}), {1, 258}},
                  {pair, bareBytes({9, 9, 9, 1, 0, 2, 1, 9}), {1, 258}},
                  {pair, bareBytes({9, 9, 9, 1, 0, 2}), {1, 0}},
                  {pair, bareBytes({9, 9}), {0, 0}}});
}

TEST_F(UndoCode, UndoesFunctionsScalesAndMoves) {
    using enum Function::Kind;
    const auto after = [&](const Changes& changes, const std::vector<double>& expected) {
        Transform transform = transformOf("plain", {2, 2}, DType::Int8);
        transform.changes = std::make_shared<const Changes>(changes);
        return UndoCase{transform, bareBytes({0, 1, 2, 255}), expected, 1e-3};
    };
    expectUndone({
        after({GroupScales{1, 1, {2, 4}, {0, -3}}}, {0, 1, 1, 0.5}),
        after({GroupScales{std::nullopt, 1, {2, 4}, {0, -3}, 2, 2}}, {0, 1, 1, 0.5}),
        after({Function{Relu, true}}, {0, 1, 2, 0}),
        after({Function{Sigmoid, true}}, {0.5, 0.731, 0.881, 0.269}),
        after({Function{Tanh, true}}, {0, 0.762, 0.964, -0.762}),
        after({Function{Exp, true}}, {1, 2.718, 7.389, 0.368}),
        after({Function{Gelu, true}}, {0, 0.841, 1.954, -0.159}),
        after({Function{Silu, true}}, {0, 0.731, 1.762, -0.269}),
        after({Function{HardSwish, true}}, {0, 0.667, 1.667, -0.333}),
        after({Function{Clamp, true, -HUGE_VAL, 1}}, {0, 1, 1, -1}),
        after({Function{LeakyRelu, false, 0.25}}, {0, 1, 2, -4}),
        after({Function{Sigmoid}, GroupScales{0, 2, {4, 8}, {-2, -2}}}, {0, 1.099, 0, -1.946}),
        after({Softmax{1, true}}, {0.269, 0.731, 0.953, 0.047}),
        after({SignJump{-0.5, 4}}, {0, 1, -2, -1}),
        after({Curve{{0, 10, 30}, {2, 0, -2}}}, {10, 5, 0, 20}),
        after({MovedRuns{std::nullopt, {{1, 0, 3}, {0, 3, 1}}}}, {-1, 0, 1, 2}),
        after({MovedRuns{1, {{1, 0, 1}, {0, 1, 1}}}}, {1, 0, -1, 2}),
    });
    const UndoCase lossy = after({Function{Relu}}, {});
    EXPECT_TRUE(undoCode(lossy.transform, lossy.stored).starts_with("# No short code undoes this."));
}

TEST_F(UndoCode, UndoesSwizzlesDiagonalsBordersAndARescale) {
    Transform quantised = transformOf("plain", {3}, DType::UInt8);
    quantised.rescale = {.scale = 4, .bias = 128};
    expectUndone(
        {{transformOf("k c -> k c^k", {2, 2}, DType::UInt8), bareBytes({1, 2, 4, 3}), {1, 2, 3, 4}},
         {transformOf("c -> c c", {2}, DType::UInt8), bareBytes({1, 9, 9, 2}), {1, 2}},
         {transformOf("pad:h=1,w=1", {1, 2}, DType::UInt8), bareBytes({9, 9, 9, 9, 9, 1, 2, 9, 9, 9, 9, 9}), {1, 2}},
         {quantised, bareBytes({0, 129, 255}), {-32, 0.25, 31.75}}});
}

TEST_F(UndoCode, ReadsTheTypesThatNumPyLacks) {
    if (!pythonHas("ml_dtypes")) GTEST_SKIP() << "Python has no ml_dtypes";
    const Transform nibbles = transformOf("plain", {3}, DType::Int4);
    const StoredArray nibblePerByte = storedIn(npyFile("<V1", "(3,)", "\x01\x0E\x03"), {.dtype = "int4"});
    expectUndone({{nibbles, bareBytes({0xE1, 0x03}), {1, -2, 3}},
                  {nibbles, nibblePerByte, {1, -2, 3}},
                  {transformOf("plain", {1}, DType::UInt8), nibblePerByte, {0xE1}},
                  {transformOf("plain", {2}, DType::Float4E2M1Fn, 1), bareBytes({9, 0xF1}), {0.5, -6}},
                  {transformOf("plain", {2}, DType::BFloat16), bareBytes({0x80, 0x3F, 0x40, 0xC0}), {1, -3}}});
}

/// Any stored array, read in any way. The expected values are looked up one at a time, through Layout::slotOf().
UndoCase randomUndoCase(Random& random, const std::vector<DType>& dtypes) {
    const Tensor other = randomConversion(random, 200).source;
    const StoredArray& stored = other.stored();
    const bool labelIsRight = std::ranges::count(dtypes, stored.dtype) > 0 && random.chance(50);
    const DType dtype = labelIsRight ? stored.dtype : random.pick(dtypes);
    const Transform transform{
        .layout = random.chance(60) ? other.layout() : randomLayout(random, randomShape(random, 200), dtype, 3200),
        .dtype = dtype,
        .bigEndian = random.chance(25),
        .byteOffset = random.chance(30) ? random.between(1, 9) : 0,
        .rescale = random.chance(30) ? Rescale{-0.3, static_cast<double>(random.between(-2, 2))} : Rescale{}};

    const std::int64_t count = elementCount(stored.shape);
    std::vector<std::byte> bytes(bytesFor(stored.dtype, count));
    for (std::int64_t at = 0; at < count; ++at) storeElement(bytes.data(), at, bitsOf(stored.dtype), stored.bitsAt(at));
    const std::int64_t held = (count * bitsOf(stored.dtype) - 8 * transform.byteOffset) / bitsOf(dtype);
    const ElementCoding coding = StoredArray{.dtype = dtype, .bigEndian = transform.bigEndian}.coding();
    UndoCase result{transform, stored};
    for (std::int64_t position = 0; position < transform.layout.elementCount(); ++position) {
        const std::int64_t slot = transform.layout.slotOf(unflatten(transform.layout.shape(), position));
        const double value = valueOf(slot < held ? loadElement(&bytes[transform.byteOffset], slot, coding) : 0, dtype);
        result.expected.push_back((value - transform.rescale.bias) / transform.rescale.scale);
    }
    return result;
}

std::vector<UndoCase> randomUndoCases(const std::vector<DType>& dtypes) {
    std::vector<UndoCase> cases;
    for (int seed = 0; seed < 600; ++seed) {
        Random random(seed);
        cases.push_back(randomUndoCase(random, dtypes));
    }
    return cases;
}

TEST_F(UndoCode, GivesTheReferenceForRandomTransformsInNumPysTypes) {
    using enum DType;
    expectUndone(
        randomUndoCases({Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32, Float64}));
}

TEST_F(UndoCode, GivesTheReferenceForRandomTransformsInTheTypesThatNumPyLacks) {
    if (!pythonHas("ml_dtypes")) GTEST_SKIP() << "Python has no ml_dtypes";
    using enum DType;
    expectUndone(randomUndoCases({Int4, UInt4, Float4E2M1Fn, BFloat16, Float8E4M3Fn, Float8E5M2, Float8E4M3Fnuz,
                                  Float8E5M2Fnuz, Float8E8M0Fnu}));
}

TEST_F(UndoCode, ReadsAsAPersonWouldWriteIt) {
    Transform transform = transformOf("NHWC", {1, 3, 2, 2}, DType::Int16);
    transform.rescale = {.scale = 255, .bias = -128};
    EXPECT_EQ(undoCode(transform, storedIn(npyFile(">i2", "(1, 2, 2, 3)", std::string(24, '\0')))),
              R"(import numpy as np

# From int16 NHWC back to [1, 3, 2, 2].
# `data` is the tensor's own bytes (24), as its file holds them.
def undo(data: bytes) -> np.ndarray:
    data = np.frombuffer(data, np.uint16).byteswap().tobytes()  # The file is big-endian
    x = np.frombuffer(data, np.int16)
    x = x.reshape(1, 2, 2, 3)                                   # n h w c
    x = x.transpose(0, 3, 1, 2)                                 # n c h w
    x = x.astype(np.float64)
    x = x + 128.0
    x = x / 255.0
    return np.array(x, order="C")
)");
}

}  // namespace
}  // namespace layoutscope
