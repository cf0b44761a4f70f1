// Runs the generated code, and compares what it gives with the reference backend.

#include <fmt/format.h>

#include <cmath>

#include "core/convert/reference.h"
#include "core/report/code/cast_code.h"
#include "core/teach/steps.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"
#include "tests/core/report/code/python_fixture.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

using enum DType;

struct Python {
    const char* name;
    ArrayLibrary library;
    const char* module;  ///< Without it the test is skipped.
    std::vector<DType> dtypes;
};

std::vector<DType> dtypesOfAtLeast(int bits) {
    std::vector<DType> all;
    for (const DTypeInfo& info : kDTypes) {
        if (info.format.bits >= bits) all.push_back(info.dtype);
    }
    return all;
}

const Python kPythons[] = {
    {"NumPy",
     ArrayLibrary::NumPy,
     "numpy",
     {Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32, Float64}},
    {"MlDTypes", ArrayLibrary::NumPy, "ml_dtypes", dtypesOfAtLeast(4)},
    {"PyTorch", ArrayLibrary::PyTorch, "torch", dtypesOfAtLeast(8)},
};

/// Runs N.py on N.in for each line "N FROM TO", and writes N.out and the shape.
constexpr const char* kDriver = R"(
import importlib, sys, numpy as np
library = importlib.import_module(sys.argv[1])
for number, source, target in map(str.split, open("cases")):
    names = {sys.argv[1]: library}
    exec(compile(open(number + ".py", "rb").read(), number + ".py", "exec"), names)
    raw = np.fromfile(number + ".in", np.uint8)
    if sys.argv[1] == "torch":
        empty = library.empty(0, dtype=eval(source, names))
        result = names["convert"](library.from_numpy(raw).view(empty.dtype) if raw.size else empty)
        assert result.is_contiguous()
        raw = result.flatten().clone(memory_format=library.contiguous_format).view(library.uint8).numpy() if raw.size or result.numel() else raw
    else:
        raw = result = names["convert"](raw.view(eval(source, names)))
        assert result.flags.c_contiguous
    assert result.dtype == eval(target, names), number
    raw.tofile(number + ".out")
    open(number + ".shape", "w").write(str(list(result.shape)))
)";

/// With fills and booleans that a person could have written.
Conversion conversionAmong(const std::vector<DType>& dtypes, Random& random) {
    const Conversion drawn = randomConversion(random, 300);
    const DType from = random.pick(dtypes);
    const DType to = random.chance(25) ? from : random.pick(dtypes);
    Tensor source = randomTensor(random, drawn.source.layout(), from);
    if (from == Bool || random.chance(30)) {
        const Conversion small{randomTensor(random, source.layout(), Int8), source.layout(), from};
        auto buffer = std::make_shared<Buffer>(small.resultBytes());
        if (source.layout().slotCount() > 0) makeReferenceBackend()->run(small, small.allSlots(), buffer->writable());
        source = {{.storage = buffer, .dtype = from, .shape = source.stored().shape}, source.layout()};
    }
    const std::uint64_t fills[] = {0, lowestBits(to), highestBits(to), isFloat(to) ? quietNan(formatOf(to)) : 1};
    return {source, drawn.layout, to, drawn.cast, random.pick(fills)};
}

ElementCoding unpacked(DType dtype) {
    return {static_cast<std::uint8_t>(bitsOf(dtype)), static_cast<std::uint8_t>(8 * unpackedBytesOf(dtype))};
}

std::string unpackedSlotsOf(const Tensor& tensor) {
    const int width = unpackedBytesOf(tensor.dtype());
    std::string bytes(tensor.layout().slotCount() * width, 0);
    for (std::int64_t slot = 0; slot < tensor.layout().slotCount(); ++slot) {
        storeElement(reinterpret_cast<std::byte*>(bytes.data()), slot, 8 * width, tensor.stored().bitsAt(slot));
    }
    return bytes;
}

/// NaNs are alike, and code that says it rounds twice may be one step off.
testing::AssertionResult agrees(const Conversion& conversion, const std::string& code, const std::string& bytes) {
    const DType dtype = conversion.dtype;
    if (std::ssize(bytes) != conversion.layout.slotCount() * unpackedBytesOf(dtype))
        return testing::AssertionFailure() << "size";
    const std::uint64_t tolerance = code.find("Rounds twice") == std::string::npos ? 0 : 1;
    for (std::int64_t slot = 0; slot < conversion.layout.slotCount(); ++slot) {
        const std::uint64_t found =
            loadElement(reinterpret_cast<const std::byte*>(bytes.data()), slot, unpacked(dtype));
        const std::uint64_t expected = referenceBits(conversion, slot);
        if (std::max(found, expected) - std::min(found, expected) <= tolerance) continue;
        if (std::isnan(valueOf(found, dtype)) && std::isnan(valueOf(expected, dtype))) continue;
        return testing::AssertionFailure() << "slot " << slot << " is " << valueText(found, dtype) << ", not "
                                           << valueText(expected, dtype) << ", in " << describe(conversion) << "\n"
                                           << code;
    }
    return testing::AssertionSuccess();
}

Conversion conversionOf(const Shape& shape, DType from, const TargetDescription& target) {
    Random random(1);
    return makeConversion(randomTensor(random, Layout::plain(shape), from), target);
}

/// Into and out of each kind of pasted text.
void addPastedConversions(std::vector<Conversion>& conversions) {
    const Shape shape{8, 32};
    Random random(1);
    for (const std::string text :
         {"sA: Sw<2,4,3> o smem_ptr[16b](unset) o (_8,(_16,_2)):(_16,(_1,_128))", "(8,32):(-40,1)",
          "s16[8,32]{0,1:T(*,24)(2,1)L(64)}", "#ttg.padded_shared<[8:+1, 32:+4] {order = [0, 1], shape = [8, 32]}>",
          "SharedLinearLayout([[0, 1], [0, 2], [1, 4], [0, 4], [2, 9], [0, 8], [4, 16], [1, 16]])",
          ("#s = #ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [1, 0]}>\n"
           "%a = ttg.memdesc_subslice %0[8, 32] : !ttg.memdesc<16x64xi16, #s> -> !ttg.memdesc<8x32xi16, #s, 16x64>")}) {
        conversions.push_back(conversionOf(shape, Int16, {.to = text}));
        conversions.push_back(makeConversion(randomTensor(random, Layout::make(text, shape, Int16), Int16), {}));
    }
}

class ArrayCode : public PythonTest, public testing::WithParamInterface<Python> {};

TEST_P(ArrayCode, GivesOurResultForRandomConversions) {
    const auto& [name, library, module, dtypes] = GetParam();
    if (!pythonHas(module)) GTEST_SKIP() << "Python has no " << module;

    std::vector<Conversion> conversions = {
        conversionOf({2, 20, 3, 3}, Float32, {.to = "C1HWNCoC0", .cast = "float16", .fill = "-1.5"}),
        conversionOf({8, 4}, Int8, {.to = "(a coding)\n b -> b a\tcoding,\ncoding=4"})};
    addPastedConversions(conversions);
    for (int seed = 0; seed < 600; ++seed) {
        Random random(seed);
        conversions.push_back(conversionAmong(dtypes, random));
    }
    std::string cases;
    for (std::size_t at = 0; at < conversions.size(); ++at) {
        const Conversion& conversion = conversions[at];
        folder.write(fmt::format("{}.py", at), arrayCode(conversion, library));
        folder.write(fmt::format("{}.in", at), unpackedSlotsOf(conversion.source));
        cases += fmt::format("{} {} {}\n", at, dtypeCode(conversion.source.dtype(), library),
                             dtypeCode(conversion.dtype, library));
    }
    folder.write("cases", cases);
    folder.write("driver.py", kDriver);
    const Outcome outcome = python(std::string("driver.py ") + module);
    for (std::size_t at = 0; at < conversions.size(); ++at) {
        const std::string code = folder.read(fmt::format("{}.py", at));
        ASSERT_EQ(folder.read(fmt::format("{}.shape", at)), shapeText(conversions[at].layout.deviceShape()))
            << code << outcome.err;
        EXPECT_TRUE(agrees(conversions[at], code, folder.read(fmt::format("{}.out", at))));
    }
}

INSTANTIATE_TEST_SUITE_P(In, ArrayCode, testing::ValuesIn(kPythons), [](const auto& test) { return test.param.name; });

using Code = CliTest;

TEST_F(Code, NumPyReadsAsAPersonWouldWriteIt) {
    EXPECT_EQ(
        arrayCode(conversionOf({1, 20, 4, 6}, Float32, {.to = "NC1HWC0", .cast = "float16"}), ArrayLibrary::NumPy),
        R"(import numpy as np

# float32 [1, 20, 4, 6] as plain, to float16 NC1HWC0.
def convert(x):
    x = x.reshape(1, 20, 4, 6)                        # n c h w
    x = x.astype(np.float16)
    x = np.pad(x, [(0, 0), (0, 12), (0, 0), (0, 0)])  # Pad c
    x = x.reshape(1, 2, 16, 4, 6)                     # n c1 c0 h w
    x = x.transpose(0, 1, 3, 4, 2)                    # n c1 h w c0
    return np.array(x, order="C")
)");
}

TEST_F(Code, ADumpIsNamedInTheCommentAndNotRepeated) {
    const Conversion conversion = conversionOf({2}, Int8, {.to = "#s = #ttg.shared_linear<{offset = [[1]]}>\n#s"});
    EXPECT_NE(offsetCode(conversion).find("lies in the Triton layout.\n"), std::string::npos);
}

TEST_F(Code, PyTorchSaysWhichDTypeItLacks) {
    EXPECT_EQ(arrayCode(conversionOf({4}, Int8, {.cast = "int4"}), ArrayLibrary::PyTorch),
              "# PyTorch cannot compute with int4.\n");
}

TEST_F(Code, TheCFunctionsGiveOurSlotsForRandomLayouts) {
    std::vector<Conversion> conversions = {
        conversionOf({6, 4, 2}, Int8, {.to = "(do int) __LINE__ int64_t -> int\n__LINE__ do int64_t[1,0], int=4"})};
    addPastedConversions(conversions);
    for (int seed = 0; seed < 300; ++seed) {
        Random random(seed);
        conversions.push_back(randomConversion(random, 300));
    }
    std::erase_if(conversions, [](const Conversion& conversion) { return conversion.layout.elementCount() == 0; });
    std::string functions = "#include <stdio.h>\n";
    std::string calls;
    std::vector<std::string> expected;
    for (std::size_t at = 0; at < conversions.size(); ++at) {
        const Conversion& conversion = conversions[at];
        const Shape& shape = conversion.layout.shape();
        functions += fmt::format(
            "#define source_offset source{0}\n#define target_offset target{0}\n{1}"
            "#undef source_offset\n#undef target_offset\n",
            at, offsetCode(conversion));
        std::vector<std::string> arguments;
        arguments.reserve(shape.size());
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            arguments.push_back(fmt::format("i / {} % {}", denseStrides(shape)[axis], shape[axis]));
        }
        for (const auto& [side, layout] :
             {std::pair("source", conversion.source.layout()), std::pair("target", conversion.layout)}) {
            if (side == std::string_view("source") && teach::stepsInto(layout).empty()) continue;
            calls += fmt::format("for (int i = 0; i < {}; ++i) printf(\"%ld \", (long){}{}({}));\nputs(\"\");\n",
                                 layout.elementCount(), side, at, fmt::join(arguments, ", "));
            std::string& slots = expected.emplace_back();
            for (std::int64_t i = 0; i < layout.elementCount(); ++i)
                slots += fmt::format("{} ", layout.slotOf(unflatten(shape, i)));
        }
    }
    folder.write("all.c", functions + "int main(void) {\n" + calls + "}\n");
    const Outcome outcome =
        shell("'" LAYOUTSCOPE_C_COMPILER "' -std=c99 -Wall -Wextra -pedantic -Werror all.c && ./a.out");
    ASSERT_EQ(outcome.code, 0) << outcome.err.substr(0, 2000);
    std::istringstream lines(outcome.out);
    for (const std::string& slots : expected) {
        std::string line;
        std::getline(lines, line);
        ASSERT_EQ(line, slots);
    }
}

TEST_F(Code, TheCommandLineRunsWhateverTheNamesHold) {
    const std::string file = "-a $(touch b) 'c'\n\xff.safetensors";
    const std::string tensor = "--to `touch d`; é!";
    folder.write(file, safetensorsFile({{"other", "U8", {1}, "z"}, {tensor, "U8", {2, 3}, {1, 2, 3, 4, 5, 100}}}));
    const std::string line =
        commandLine(file, {.tensor = tensor},
                    {.to = "a b -> b a, a=3", .cast = "int8", .saturate = true, .scale = "-2", .fill = "-1"});
    EXPECT_EQ(std::ranges::count(line, '\n'), 1);
    const Outcome outcome = shell("layoutscope-cli() { cli \"$@\"; }\n" + line);
    ASSERT_EQ(outcome.code, 0) << line << outcome.err;
    EXPECT_EQ(folder.read("converted.bin"), bytesOf<std::int8_t>({-2, -8, -1, -4, -10, -1, -6, -128, -1}));
    EXPECT_EQ(folder.fileNames(), (std::vector<std::string>{file, "converted.bin"}));
}

TEST_F(Code, TheCommandLineCarriesARawDescription) {
    folder.write("dump.bin", bytesOf<std::uint8_t>({9, 9, 0, 1, 0, 2, 9, 9, 0, 3, 0, 4}));
    const InputDescription raw{.dtype = "uint16",
                               .shape = "(2, 2)",
                               .from = "a b -> b a",
                               .offset = "2",
                               .strides = "3, 1",
                               .byteOrder = "big",
                               .format = "raw"};
    const Outcome outcome = shell("layoutscope-cli() { cli \"$@\"; }\n" + commandLine("dump.bin", raw, {.bias = "1"}));
    ASSERT_EQ(outcome.code, 0) << outcome.err;
    EXPECT_EQ(folder.read("converted.bin"), bytesOf<std::uint16_t>({2, 4, 3, 5}));
}

}  // namespace
}  // namespace layoutscope
