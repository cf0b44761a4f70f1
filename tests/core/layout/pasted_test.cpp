#include "core/layout/pasted.h"

#include <gmock/gmock.h>

#include "core/convert/converter.h"
#include "core/convert/slots.h"
#include "core/convert/target.h"
#include "core/layout/strides.h"
#include "tests/support/random_conversion.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// On the shape that the text holds, unless one is given.
Layout pasted(const std::string& text, const Shape& shape = {}, DType dtype = DType::Float16) {
    return Layout::make(text, shape.empty() ? statedByLayout(text).shape.value_or(shape) : shape, dtype);
}

std::vector<std::int64_t> offsetsOf(const std::string& text, const Shape& shape = {}) {
    return slotsOfElements(pasted(text, shape));
}

TEST(Cute, AModeSplitsLeftmostFastest) {
    for (const char* text : {"((_2,_2),_2):((_1,_4),_2)", "((2, 2), 2):((1, 4), 2)", "((2,2),(2,)):((1,4),(2,))",
                             "gmem_ptr[32b](0x7f00) o ((2,2),2):((1,4),2):"}) {
        EXPECT_THAT(offsetsOf(text), ElementsAre(0, 2, 1, 3, 4, 6, 5, 7)) << text;
    }
    EXPECT_THAT(offsetsOf("_4:_2"), ElementsAre(0, 2, 4, 6));
    EXPECT_EQ(pasted("(4,8):(1,4)").pattern(), "h w -> w h");
    EXPECT_EQ(pasted("(8,64):(72,1)").pattern(), "strides:72,1");
}

TEST(Cute, TheTensorSettlesRunTimeExtentsAndAxesOfSizeOne) {
    EXPECT_FALSE(statedByLayout("(?,2):(2,1)").shape);
    EXPECT_THAT(offsetsOf("((2,?{div=2}),1):((1,3),0)", {4}), ElementsAre(0, 1, 3, 4));
    EXPECT_THAT(offsetsOf("(2,2):(1,2)", {1, 2, 2}), ElementsAre(0, 2, 1, 3));
    EXPECT_THAT(errorOf([] { return pasted("(2,2):(1,2)", {4}); }), HasSubstr("for the shape [2, 2]"));
}

TEST(Cute, NegativeOffsetsCountFromTheLowest) {
    EXPECT_THAT(offsetsOf("_3:_-2"), ElementsAre(4, 2, 0));
    EXPECT_THAT(readingNotes(pasted("_3:_-2")), ElementsAre(HasSubstr("down to -4")));
}

TEST(Cute, ASwizzleFollowsTheOffset) {
    EXPECT_THAT(offsetsOf("SW_1_0_1 o 0 o (3, 2):(2, 1)"), ElementsAre(0, 1, 3, 2, 4, 5));
    EXPECT_THAT(offsetsOf("Sw<1,0,1> o _2 o _4:_1"), ElementsAre(3, 2, 4, 5));
    EXPECT_THAT(offsetsOf("Sw<1,0,-2> o _0 o _4:_1"), ElementsAre(0, 5, 2, 7));
    EXPECT_EQ(pasted("Sw<3,3,3> o _0 o (_12,_64):(_64,_1)").slotCount(), 12 * 64);
}

TEST(Cute, APointersSwizzleActsOnBytes) {
    // Row 1 starts at byte 128, whose bit 7 flips bit 4: byte 144, which is element 72.
    for (const char* text : {"Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
                             "Sw<3,4,3>_smem_ptr[16b](0x7f3c00000400) o (_8,_64):(_64,_1)",
                             "tensor<ptr<f16, smem, align<1024>, S<3,4,3>> o (8,64):(64,1)>"}) {
        EXPECT_EQ(pasted(text).slotOf({1, 0}), 72) << text;
        EXPECT_THAT(readingNotes(pasted(text)), IsEmpty());
    }
    EXPECT_EQ(pasted("smem_ptr[16b](0x400) o Sw<3,4,3> o _0 o (_8,_64):(_64,_1)").slotOf({1, 0}), 64);
    EXPECT_EQ(statedByLayout("tensor<ptr<bf16, gmem> o 8:1>").dtype, DType::BFloat16);
    EXPECT_THAT(readingNotes(pasted("Sw<3,4,3>_smem_ptr[16b](0x480) o (_8,_64):(_64,_1)")),
                ElementsAre(HasSubstr("a multiple of 1024 bytes")));
}

TEST(Cute, TheDslsSwizzleSaysWhichReadingWasTaken) {
    const Layout layout = pasted("S<3,4,3> o 0 o (8,64):(64,1)");
    EXPECT_EQ(layout.slotOf({2, 0}), 128 + 16);
    EXPECT_THAT(readingNotes(layout),
                ElementsAre(testing::AllOf(HasSubstr("acting on elements"),
                                           HasSubstr("give Sw<3,3,3> o _0 o (_8,_64):(_64,_1)"))));
    EXPECT_THAT(readingNotes(pasted("S<3,4,3> o 0 o (8,128):(128,1)", {}, DType::Int8)), IsEmpty());
}

TEST(Cute, IsFoundAmongWhatWasCopiedWithIt) {
    for (const char* text :
         {"sA: (_2,_2):(_1,_2)", "sA = smem_ptr[16b](0x400) o (_2,_2):(_1,_2)",
          "12:01:33 [rank0] sA (2x2) : (2,2):(1,2)", "tile\r\n(2,2):(1,2)\r\n",
          "// sA: smem_ptr[16b](0x400) o\n// (2,2):(1,2)  // (m,k) -> offset", "“(2,2):(1,2)”,",
          "```\n(2,2):(1,2)\n```", "\u00A0(2,\u00A02):(1,2)",
          "ptr[32b](0x7f00) o (_2,_2):(_1,_2):\n  1.00e+00 3.00e+00\n  2.00e+00 4.00e+00",
          "(2,2):(1,2)\n      0   1\n    +---+---+\n 0  | 0 | 2 |\n    +---+---+\n 1  | 1 | 3 |\n    +---+---+"}) {
        EXPECT_THAT(offsetsOf(text), ElementsAre(0, 2, 1, 3)) << text;
    }
    EXPECT_EQ(pasted("sA: Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)").slotOf({1, 0}), 72);
    EXPECT_FALSE(isPasted("sA: ptr[32b](0x7f00) o (_1,_2):(_0,_1):\n  1.00e+00 -3.00e+00\n"));
}

// As CuTe DSL 4.9 and pycute 4.2 print them.
TEST(Cute, IsReadInsideATypeATensorOrARepr) {
    for (const char* text :
         {R"ir(!cute.memref<f32, generic, "(2,2):(1,2)">)ir",
          R"ir(!m = !cute.memref<f32, rmem, align<32>, "(2,2):(1,2)">)ir", R"ir(!cute.layout<"(2,2):(1,2)">)ir",
          "Tensor<0x0000564f13a82980@generic o (2,2):(1,2)>",
          "tensor(raw_ptr(0x00007f00: i32, generic, align<4>) o (2,2):(1,2), data=\n  [[ 0,  2, ],\n   [ 1,  3, ]])",
          "raw_ptr(0x00007f00: i32, generic, align<4>) o (2,2):(1,2) = \n  ( 0, 1, 2, 3 )", "Layout((2, 2),(1, 2))"}) {
        EXPECT_THAT(offsetsOf(text), ElementsAre(0, 2, 1, 3)) << text;
    }
    EXPECT_THAT(offsetsOf("ComposedLayout(Swizzle(1,0,1),2,Layout(4,1))"), ElementsAre(3, 2, 4, 5));
    const std::string memref = "!cute.memref<bf16, smem, align<1024>, ";
    EXPECT_EQ(pasted(memref + R"ir(S<3,4,3>, "(8,64):(64,1)">)ir").slotOf({1, 0}), 72);
    EXPECT_EQ(pasted(memref + R"ir("S<3,4,3> o 0 o (8,64):(64,1)">)ir").slotOf({1, 0}), 64);
    EXPECT_EQ(statedByLayout(memref + R"ir("8:1">)ir").dtype, DType::BFloat16);
    EXPECT_THAT(readingNotes(pasted(R"ir(!cute.composed_layout<"S<3,4,3> o 0 o (8,64):(64,1)">)ir")),
                ElementsAre(HasSubstr("acting on elements")));
}

TEST(Cute, NothingThatChangesTheLayoutPassesForALabelOrARemark) {
    for (const char* text :
         {"Other<1> o\n(2,2):(1,2)", "sA: Sw&lt;1,0,1>\n(2,2):(1,2)", "f16, S<1,0,1>, \"(2,2):(1,2)\"",
          "(2,2):(1,2)\no Sw<1,0,1>", "a: (2,2):(1,2)\nb: (2,2):(2,1)", "(2,2):(1,2):5", "(2,2):(1,2) = (2,2):(2,1)"}) {
        EXPECT_THAT(errorOf([&] { return pasted(text, {2, 2}); }), HasSubstr("expected")) << text;
    }
}

TEST(Cute, APointerToAnUnknownTypeNeedsItsWidth) {
    const std::string rest = ", smem, S<3,4,3>> o (8,128):(128,1)>";
    EXPECT_EQ(pasted("tensor<ptr<f8E3M4" + rest).slotOf({1, 0}), 128 + 16);
    EXPECT_THAT(errorOf([&] { return pasted("tensor<ptr<f6E3M2FN" + rest); }), HasSubstr("such as i8"));
}

TEST(TritonShared, SwizzlesColumnsByTheRowsPhase) {
    const std::string fields = "<{vec = 2, perPhase = 2, maxPhase = 2, order = [1, 0]";
    for (const std::string& text :
         {"#ttg.swizzled_shared" + fields + "}>",
          "#triton_gpu.shared" + fields + ", CTAsPerCGA = [1, 1], CTAOrder = [1, 0], hasLeadingOffset = false}>"}) {
        EXPECT_THAT(offsetsOf(text, {4, 4}), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 8, 9, 14, 15, 12, 13));
    }
}

TEST(TritonShared, TakesItsLayoutShapeAndDTypeFromADump) {
    const std::string dump =
        R"(#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#loc = loc("kernel.py":12:0)
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 2, order = [0, 1]}>
#smem = #ttg.shared_memory
%1 = ttg.local_load %0 : !ttg.memdesc<3x2x2xbf16, #shared, #smem, mutable> -> tensor<4xbf16, #blocked> loc(#loc))";
    EXPECT_EQ(statedByLayout(dump).dtype, DType::BFloat16);
    EXPECT_THAT(offsetsOf(dump), ElementsAre(0, 3, 1, 2, 4, 7, 5, 6, 8, 11, 9, 10));
    EXPECT_THAT(readingNotes(pasted(dump)), IsEmpty());
    const Layout other = pasted(dump + " !ttg.memdesc<4x4xf16, #shared, #smem>");
    EXPECT_EQ(other.shape(), (Shape{4, 4}));
    EXPECT_THAT(readingNotes(other), ElementsAre(HasSubstr("has 2 layouts, and the last is taken")));
}

// The slots are those of Triton 3.9's to_linear_layout.
TEST(TritonShared, NvmmaWithNoSwizzleIsStillTransposedAndCutIntoBoxes) {
    const Layout layout =
        pasted("#ttg.nvmma_shared<{swizzlingByteWidth = 0, transposed = true, elementBitWidth = 16}>", {512, 512});
    EXPECT_EQ(layout.slotOf({1, 0}), 1);
    EXPECT_EQ(layout.slotOf({0, 1}), 256);
    EXPECT_EQ(layout.slotOf({0, 256}), 1 << 16);
    EXPECT_EQ(layout.slotOf({256, 0}), 1 << 17);
}

TEST(TritonShared, NvmmaStoresStripAfterStrip) {
    const std::string text = "#ttg.nvmma_shared<{swizzlingByteWidth = 64, transposed = false, elementBitWidth = 16}>";
    EXPECT_EQ(pasted(text, {8, 64}).slotOf({2, 0}), 2 * 32 + 8);
    EXPECT_EQ(pasted(text, {8, 64}).slotOf({0, 33}), 8 * 32 + 1);
    EXPECT_EQ(
        offsetsOf("#triton_gpu.shared<{vec = 8, perPhase = 2, maxPhase = 4, order = [1, 0], hasLeadingOffset = true}>",
                  {8, 64}),
        offsetsOf(text, {8, 64}));
}

TEST(TritonShared, PaddingAddsUpOverItsIntervals) {
    EXPECT_THAT(offsetsOf("#ttg.padded_shared<[2:+1, 4:+2] {order = [0], shape = [8]}>"),
                ElementsAre(0, 1, 3, 4, 8, 9, 11, 12));
}

TEST(TritonShared, ASlotHoldsTheXorOfItsBitsVectors) {
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
        Random random(seed);
        std::vector<std::int64_t> bases{1, 2, 4, 8, 16, 32};
        for (int mixed = 0; mixed < 12; ++mixed) {
            std::ranges::shuffle(bases, random.engine());
            bases[0] ^= bases[1];
        }
        std::string vectors;
        for (const std::int64_t base : bases)
            vectors += (vectors.empty() ? "" : ", ") + shapeText({base / 16, base % 16});
        const Layout layout = pasted("#ttg.shared_linear<{offset = [" + vectors + "]}, alignment = 16>");
        for (std::int64_t slot = 0; slot < 64; ++slot) {
            std::int64_t element = 0;
            for (int bit = 0; bit < 6; ++bit) element ^= (slot >> bit & 1) * bases[bit];
            ASSERT_EQ(layout.slotOf({element / 16, element % 16}), slot) << vectors;
        }
    }
}

TEST(TritonShared, AViewLiesWhereItsSubslicesPutIt) {
    const std::string dump = R"(#s = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 4, order = [1, 0]}>
#t = #ttg.blocked<{order = [1, 0]}>
%a = ttg.memdesc_subslice %0[0, 2] : !ttg.memdesc<4x4xf16, #s, #smem, 3x4x4> -> !ttg.memdesc<4x2xf16, #s, #smem, 3x4x4>
%b = ttg.memdesc_subslice %a[2, 0] : !ttg.memdesc<4x2xf16, #s, #smem, 3x4x4> -> !ttg.memdesc<2x2xf16, #s, #smem, 3x4x4>
%b1 = ttg.memdesc_subslice %0[0, 2] : !ttg.memdesc<4x4xf16, #s, #smem, 3x4x4> -> !ttg.memdesc<2x2xf16, #s, #smem, 3x4x4>
)";
    const auto loading = [&](const std::string& view) {
        return dump + "%x = ttg.local_load " + view +
               " : !ttg.memdesc<2x2xf16, #s, #smem, 3x4x4> -> tensor<2x2xf16, #t>";
    };
    // Row r starts at slot 4r, and its column c is stored at c XOR r.
    EXPECT_THAT(offsetsOf(loading("%b")), ElementsAre(8, 9, 13, 12));
    EXPECT_THAT(offsetsOf(loading("%b1")), ElementsAre(2, 3, 7, 6));
    EXPECT_EQ(pasted(loading("%b")).slotCount(), 16);
    EXPECT_THAT(offsetsOf(loading("%other")), ElementsAre(0, 1, 5, 4));
    const auto guesses = testing::Contains(HasSubstr("taken to start at its first element"));
    EXPECT_THAT(readingNotes(pasted(loading("%other"))), guesses);
    EXPECT_THAT(readingNotes(pasted(loading("%b"))), testing::Not(guesses));
}

TEST(Gluon, WritesTheSameLayoutsOfMemory) {
    const std::vector<std::int64_t> swizzled{0, 1, 2, 3, 6, 7, 4, 5};
    for (const char* text :
         {"SwizzledSharedLayout(vec=2, per_phase=1, max_phase=2, order=[1, 0], cga_layout=[])",
          "smem: gl.constexpr = gl.SwizzledSharedLayout(\n  2, 1,  # phases\n  order=(1, 0), "
          "max_phase=constexpr[2],\n)",
          "SwizzledSharedLayout(2, 1, 2, [1, 0], ctas_per_cga=[1, 1], cta_split_num=None, cta_order=[1, 0])",
          "SharedLinearLayout(offset_bases=[[0, 1], [0, 2], [1, 2]], block_bases=[], alignment=16)"}) {
        EXPECT_EQ(offsetsOf(text, {2, 4}), swizzled) << text;
    }
    for (const char* text : {"PaddedSharedLayout(interval_padding_pairs=[(2, 1)], offset_bases=[(1), (2)], "
                             "cga_layout=[], shape=[4])",
                             "gl.PaddedSharedLayout.with_identity_for([[2, 1]], [4], [0])"}) {
        EXPECT_THAT(offsetsOf(text), ElementsAre(0, 1, 3, 4)) << text;
    }
    EXPECT_EQ(pasted("NVMMASharedLayout(64, 16, transposed=True)", {64, 8}).slotOf({0, 2}), 2 * 32 + 8);
    const std::string descriptor =
        "shared_memory_descriptor<fp8e5, [2, 2], SwizzledSharedLayout(2, 1, 2, [1, 0]), [2, 4]>";
    EXPECT_THAT(offsetsOf(descriptor), ElementsAre(0, 1, 6, 7));
    EXPECT_EQ(statedByLayout(descriptor).dtype, DType::Float8E5M2);
}

TEST(Xla, ReadsTheWholeShape) {
    EXPECT_EQ(statedByLayout("s8[<=9,130]{1,0:T(8,128)(4,1)S(1)}").shape, (Shape{9, 130}));
    EXPECT_EQ(statedByLayout("s8[9,130]").dtype, DType::Int8);
    EXPECT_THAT(offsetsOf("ROOT %p.1 = f32[2,3]{0,1} parameter(0)"), ElementsAre(0, 2, 4, 1, 3, 5));
    EXPECT_EQ(pasted("f32[]{:T(128)}").slotCount(), 128);
    EXPECT_EQ(pasted("f32[5]{0:T(2)L(16)#(s32)}").slotCount(), 16);
    // The 2 by 3 rows merge into 6, so [1, 0, 1] is in row 3: the second row of the second tile.
    EXPECT_EQ(pasted("f32[2,3,2]{2,1,0:T(*,2,4)}").slotOf({1, 0, 1}), 8 + 4 + 1);
}

TEST(Xla, IsFoundAmongWhatWasCopiedWithIt) {
    const std::string convolution = "%c = f32[2,2]{0,1} convolution(%a, %b), dim_labels=bf_io->bf";
    for (const std::string& text : std::vector<std::string>{convolution, "Shape: f32[2,2]{0,1}", "`f32[2,2]{0,1}`",
                                                            "I1231 00:41:06 dump.cc:12] " + convolution}) {
        EXPECT_THAT(offsetsOf(text), ElementsAre(0, 2, 1, 3)) << text;
        EXPECT_THAT(readingNotes(pasted(text)), IsEmpty());
    }
    EXPECT_THAT(readingNotes(pasted(convolution + "\nROOT %n = f32[2,2]{1,0} negate(%c)")),
                ElementsAre(HasSubstr("the first is taken")));
    EXPECT_EQ(statedByLayout("c64[4]{0}").elementBits, 64);
}

TEST(PastedText, AnErrorMarksItsCharacter) {
    struct Row {
        std::string before;
        std::string marked;
        std::string after;
        std::string message;
    };
    const std::string swizzled = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]";
    for (const Row& row : std::vector<Row>{
             {"(4,8):(8", ")", "", "the strides nest as the shape does"},
             {"(4,8)", "", "", "':' and the strides"},
             {"sA: (4,8):(8", ";", "1)", "the strides nest as the shape does"},
             {"(", "M", ",8):(8,1)", "expected a whole number"},
             {"(4,8):(1,", "?", ")", "only known at run time"},
             {"(4,8):(", "1@", "0,1@1)", "gives a coordinate"},
             {"(4,", "0", "):(1,4)", "at least 1"},
             {"plain | ", "Sw<3,3,2>", " o _0 o (4,8):(8,1)", "shift must be at least"},
             {"f32[4,8]{1,0:T(8", ";", "128)}", "expected ',' or ')'"},
             {"f32[4,8]", "{1,1", "}", "each of the tensor's 2 axes once"},
             {"#ttg.swizzled_shared<{vec = ", "3", ", perPhase = 1, maxPhase = 1, order = [1, 0]}>", "power of two"},
             {swizzled + " ", "x", "}>", "expected ',' or '}'"},
             {swizzled + ", CGALayout = ", "[[1, 0]]", "}>", "several thread blocks"},
             {swizzled + ", novel = ", "2", "}>", "no field novel"},
             {"!ttg.memdesc<4x8xf16, " + swizzled + "}>, #smem, mutable, ", "4x4", ">", "[4, 8] is no part of this"},
             {"%t = (", "f32[4,8]{1,0}", ", s32[4]{0}) tuple(%a, %b)", "this is a tuple"},
             {"((", "f32[4,8]", "), s32[4])", "this is a tuple"},
             {"gl.SwizzledSharedLayout(1, ", "3", ", 1, [1, 0])", "per_phase must be a power of two"},
             {"gl.SwizzledSharedLayout(", "VEC", ", 1, 1, [1, 0])", "expected a number"},
             {"gl.SwizzledSharedLayout(1 ", "*", " 2, 1, 1, [1, 0])", "expected ',' or ')'"},
             {"s = ", "gl.SwizzledSharedLayout", "(1, 1, 1)", "needs order"},
             {"SwizzledSharedLayout(1, 1, 1, [1, 0], ", "[[1, 0]]", ")", "remove cga_layout"},
             {"", "NVMMASharedLayout.get_default_for", "([4, 8], gl.float16)", "print the result"},
             {"!ttg.memdesc<4x8xf16, ", "#shared", ", #smem>", "paste its line too"},
             {"", "#ttg.blocked", "<{order = [0]}>", "not a layout of shared memory"}}) {
        const std::string text = row.before + row.marked + row.after;
        try {
            ADD_FAILURE() << "accepted: " << pasted(text, {4, 8}).text();
        } catch (const LayoutError& error) {
            EXPECT_THAT(error.what(), HasSubstr(row.message));
            EXPECT_EQ(error.where().begin, row.before.size()) << text;
            EXPECT_EQ(error.where().length, row.marked.size()) << text;
        }
    }
}

TEST(PastedText, EachLimitIsNamed) {
    const auto refusal = [](const std::string& text) { return errorOf([&] { return pasted(text, {2, 2}); }); };
    EXPECT_THAT(refusal(std::string(5000, '(') + "2"), HasSubstr("nest 64 deep"));
    EXPECT_THAT(refusal("(2,2):(1," + std::string(kMaxPastedBytes, ' ') + "2)"), HasSubstr("1,048,576 bytes"));
    EXPECT_THAT(refusal("(2,2):(72057594037927936,1)"), HasSubstr("limit of 2^56"));
    EXPECT_THAT(refusal("#ttg.shared_linear<{offset = " + std::string(5000, '[')), HasSubstr("16 levels"));
    EXPECT_THAT(refusal("SharedLinearLayout(" + std::string(5000, '[')), HasSubstr("16 levels"));
    EXPECT_THAT(refusal("#a = #b #b = #a !ttg.memdesc<2x2xf16, #a>"), HasSubstr("not defined"));
}

TEST(SharedSlots, CanBeReadButNotWritten) {
    const std::vector<std::uint8_t> bytes{1, 2, 3, 4};
    const StoredArray stored{
        .storage = Buffer::copyOf(std::as_bytes(std::span(bytes))), .dtype = DType::UInt8, .shape = {4}};
    const Tensor windows(stored, pasted("(3,2):(1,1)"));
    for (const char* backend : {"cpu", "reference"}) {
        const Tensor read = Converter(backend).convert(makeConversion(windows, {})).tensor;
        std::vector<std::uint64_t> values(6);
        for (std::int64_t slot = 0; slot < 6; ++slot) values[slot] = read.stored().bitsAt(slot);
        EXPECT_THAT(values, ElementsAre(1, 2, 2, 3, 3, 4));
    }
    EXPECT_THAT(errorOf([&] { return makeConversion(Tensor(stored), {.to = "((2,2)):((0,1))"}); }),
                HasSubstr("([2] and [3] have slot 1), so it can be read but not written"));
    EXPECT_THAT(errorOf([&] { return Converter("cpu").convert({windows, windows.layout(), DType::UInt8}); }),
                HasSubstr("read but not written"));
    EXPECT_FALSE(sharesSlots(pasted("(3,2):(2,3)")));
}

}  // namespace
}  // namespace layoutscope
