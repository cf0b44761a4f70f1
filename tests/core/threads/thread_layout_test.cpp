#include "core/threads/thread_layout.h"

#include <gmock/gmock.h>

#include <functional>

#include "core/threads/spellings.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kMma =
    "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape = [16, 8]}>";

ThreadLayout threadsOf(const std::string& text, const Shape& shape) {
    return ThreadLayout::make(text, shape, DType::Float16);
}

std::vector<Owner> ownersAt(const ThreadLayout& threads, const Index& index) {
    const std::span<const Owner> owners = threads.ownersOf(flatten(threads.shape(), index));
    return {owners.begin(), owners.end()};
}

/// `place` gives the row and column from g = thread / 4, t = thread % 4 and the register, as the PTX manual does.
void expectFragment(const std::vector<std::string>& texts, const Shape& shape, int threadCount,
                    const std::function<Index(int g, int t, int i)>& place) {
    for (const std::string& text : texts) {
        const ThreadLayout threads = threadsOf(text, shape);
        ASSERT_EQ(threads.threadCount(), threadCount) << text;
        ASSERT_EQ(threads.registerCount() * threadCount, elementCount(shape)) << text;
        for (int thread = 0; thread < threadCount; ++thread) {
            for (int reg = 0; reg < threads.registerCount(); ++reg) {
                const Index index = place(thread / 4, thread % 4, reg);
                ASSERT_EQ(threads.elementAt({thread, reg}), flatten(shape, index)) << text;
                ASSERT_THAT(ownersAt(threads, index), ElementsAre(Owner{thread, reg})) << text;
            }
        }
    }
}

TEST(Fragments, EveryNotationAgreesWithPtx) {
    expectFragment({"MMA_M16N8K16_A", "((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))",
                    "#ttg.dot_op<{opIdx = 0, parent = " + kMma + ", kWidth = 2}>"},
                   {16, 16}, 32,
                   [](int g, int t, int i) { return Index{g + 8 * (i / 2 % 2), 2 * t + i % 2 + 8 * (i / 4)}; });
    expectFragment({"MMA_M16N8K16_B", "#mma = " + kMma + "\n#ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>"},
                   {16, 8}, 32, [](int g, int t, int i) { return Index{2 * t + i % 2 + 8 * (i / 2), g}; });
    expectFragment({"MMA_M16N8_C", kMma, "#triton_gpu.mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1]}>",
                    "LDMATRIX"},
                   {16, 8}, 32, [](int g, int t, int i) { return Index{g + 8 * (i / 2), 2 * t + i % 2}; });
    expectFragment(
        {"WGMMA_M64_D",
         "#ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 32, 16]}>"},
        {64, 32}, 128,
        [](int g, int t, int i) { return Index{16 * (g / 8) + g % 8 + 8 * (i / 2 % 2), 2 * t + i % 2 + 8 * (i / 4)}; });
    expectFragment({"LDMATRIX_TRANS"}, {8, 8}, 32, [](int g, int t, int i) { return Index{2 * t + i, g}; });
}

TEST(Fragments, ANameGivesTheShapeOfOneAndMayReachPastTheTile) {
    EXPECT_EQ(statedByThreads("mma_m16n8k16_b").shape, (Shape{16, 8}));
    for (const CatalogEntry* entry : fragmentCatalog()) EXPECT_TRUE(statedByThreads(entry->name).shape) << entry->name;
    EXPECT_EQ(threadsOf("MMA_M16N8_C", {8, 8}).elementAt({0, 2}), ThreadLayout::kNoElement);
}

// The counts are those of Triton 3.9's to_linear_layout.
TEST(TritonThreads, OnlyBlockedAndSliceDropRegistersThatHoldCopies) {
    EXPECT_THAT(ownersAt(threadsOf(kMma, {8, 8}), {1, 3}), ElementsAre(Owner{5, 1}, Owner{5, 3}));
    EXPECT_EQ(threadsOf(linearText(threadsOf(kMma, {8, 8})), {8, 8}).registerCount(), 4);
    EXPECT_EQ(threadsOf("#ttg.slice<{dim = 0, parent = " + kMma + "}>", {8}).registerCount(), 2);
    EXPECT_EQ(
        threadsOf(
            "#ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [1, 1], order = [1, 0]}>",
            {8, 2})
            .registerCount(),
        4);
    EXPECT_EQ(
        threadsOf("#ttg.linear<{register = [[1], [0]], lane = [[2], [4], [8], [16], [32]], warp = [], block = []}>",
                  {64})
            .registerCount(),
        4);
}

TEST(TritonThreads, BlockedRepeatsOverALargeTileAndCopiesOnASmallOne) {
    const std::string blocked =
        "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [2, 1], order = [1, 0]}>";
    EXPECT_THAT(ownersAt(threadsOf(blocked, {16, 64}), {13, 38}), ElementsAre(Owner{32 + 8 + 1, 8 + 4 + 2}));
    EXPECT_THAT(ownersAt(threadsOf(blocked, {4, 32}), {1, 6}), ElementsAre(Owner{9, 2}, Owner{41, 2}));
    const ThreadLayout columns = threadsOf("#ttg.slice<{dim = 1, parent = " + blocked + "}>", {8});
    EXPECT_EQ(columns.registerCount(), 1);
    EXPECT_EQ(ownersAt(columns, {5}).size(), 8);
    EXPECT_EQ(ownersAt(columns, {5}).front(), (Owner{40, 0}));
    EXPECT_EQ(statedByThreads("tensor<4x32x!tt.ptr<f32>, " + blocked + ">").dtype, DType::Float32);
}

TEST(TritonThreads, MfmaHas64Lanes) {
    const ThreadLayout threads = threadsOf(
        "#ttg.amd_mfma<{version = 3, warpsPerCTA = [1, 1], instrShape = [32, 32, 8], isTransposed = false}>", {32, 32});
    EXPECT_EQ(threads.lanesPerWarp(), 64);
    EXPECT_THAT(ownersAt(threads, {8 + 4 + 1, 3}), ElementsAre(Owner{32 + 3, 4 + 1}));
}

TEST(TritonThreads, LinearXorsItsVectors) {
    const std::string text = "#ttg.linear<{register = [[0, 1]], lane = [[1, 1], [0, 0]], warp = [], block = []}>";
    EXPECT_EQ(statedByThreads(text).shape, (Shape{2, 2}));
    EXPECT_THAT(ownersAt(threadsOf(text, {2, 2}), {1, 0}), ElementsAre(Owner{1, 1}, Owner{3, 1}));
    const std::string generic = "#ttg.generic_linear<{register = [[0, 1]], lane = [[1, 1]], warp = [], block = []}>";
    EXPECT_THAT(ownersAt(threadsOf(generic, {2, 2}), {1, 0}), ElementsAre(Owner{1, 1}));
}

TEST(CuteThreads, APrintedAtomOrCopyGivesItsTile) {
    const std::string atom = R"(MMA_Atom
  ThrID:      _32:_1
  Shape_MNK:  (_16,_8,_16)
  LayoutA_TV: ((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))
  LayoutB_TV: ((_4,_8),(_2,_2)):((_16,_1),(_8,_64))
  LayoutC_TV: ((_4,_8),(_2,_2)):((_32,_1),(_16,_8)))";
    EXPECT_EQ(statedByThreads(atom).shape, (Shape{16, 16}));
    EXPECT_THAT(threadsOf(atom, {8, 16}).notes(), ElementsAre(HasSubstr("LayoutB_TV is taken")));
    EXPECT_THAT(ownersAt(threadsOf(atom, {16, 8}), {9, 3}), ElementsAre(Owner{5, 3}));
    EXPECT_EQ(statedByThreads("Tiled Copy\n Tiler MN: (16:1,(4,8):(1,4))\n TV Layout tiled: (32,16):(16,1)").shape,
              (Shape{16, 32}));
}

TEST(CuteThreads, ATiledCopyGivesItsValueTypeAndRepeatsOverALargerTile) {
    // Thread 8r + c has row r, and the columns from 8c.
    const std::string copy =
        "TiledCopy\n Tiler_MN: (_16,_64)\n TiledLayout_TV: ((_8,_16),_8):((_128,_1),_16)\n"
        "Copy_Atom\n ThrID: _1:_0\n ValLayoutSrc: (_1,_8):(_0,_1)\n ValueType: 32b";
    EXPECT_FALSE(isPasted(copy));
    EXPECT_EQ(statedByThreads(copy).elementBits, 32);
    EXPECT_EQ(statedByThreads("Tiler MN: (2:1,2:1)\nTV Layout tiled: (2,2):(1,2)\nValue type: bf16").dtype,
              DType::BFloat16);
    EXPECT_THAT(ownersAt(threadsOf(copy, {32, 128}), {16 + 1, 19}), ElementsAre(Owner{10, 8 + 3}));
    EXPECT_THAT(ownersAt(threadsOf(copy, {32, 128, 3}), {1, 64 + 19, 2}), ElementsAre(Owner{10, 64 + 16 + 3}));
    EXPECT_THAT(errorOf([&] { return threadsOf(copy, {24, 64}); }), HasSubstr("is for the shape [16, 64]"));
    EXPECT_THAT(threadsOf(copy + "\n" + copy, {16, 64}).notes(), ElementsAre(HasSubstr("the first is taken")));
}

TEST(TritonThreads, ADumpGivesTheMemoryAndThreadsOfOneTransfer) {
    const std::string start = "#mma = " + kMma + R"(
#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [1, 1], order = [1, 0]}>
#shared = #ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = 1>
%1 = ttg.async_copy_global_to_local %p, %0 : tensor<32x64x!tt.ptr<f16>, #blocked> -> <32x64xf16, #shared, #smem, mutable> loc(#loc)
)";
    const std::string load =
        "%2 = ttg.local_load %b : !ttg.memdesc<16x64xf16, #shared, #smem> -> tensor<16x64xf16, #mma>\n";
    const std::string view =
        "%3 = ttg.local_load %v : !ttg.memdesc<32x16xf16, #shared, #smem, mutable, 32x64> -> tensor<32x16xf16, #mma>\n";
    const std::string end = R"(
%4 = ttng.warp_group_dot %a, %b, %c : !ttg.memdesc<64x64xf16, #shared> * !ttg.memdesc<64x64xf16, #shared> -> tensor<64x64xf32, #mma>
%5 = ttng.tmem_load %t : !ttg.memdesc<128x64xf32, #tmem> -> tensor<128x64xf32, #blocked>
ttg.local_dealloc %0 : !ttg.memdesc<3x32x64xf16, #shared, #smem, mutable>
})";
    const auto shapes = [](const std::string& text) {
        return std::vector{statedByLayout(text).shape, statedByThreads(text).shape};
    };
    EXPECT_THAT(shapes(start + end), testing::Each(Shape{32, 64}));
    EXPECT_THAT(shapes(start + load + end), testing::Each(Shape{16, 64}));
    EXPECT_THAT(shapes(start + load + view + end), testing::Each(Shape{32, 16}));
    EXPECT_THAT(threadsOf(start + load + end, {16, 64}).notes(), ElementsAre(HasSubstr("the transfer on line 6")));
    EXPECT_THAT(shapes(start + end + "\n!ttg.memdesc<64x64xf16, #shared> tensor<64x64xf16, #mma>"),
                testing::Each(Shape{64, 64}));
}

// The bases are those of Triton 3.9's to_linear_layout.
TEST(TritonThreads, WmmaHasTritonsBases) {
    const auto expectBases = [](const std::string& text, const Shape& shape, const std::string& bases) {
        EXPECT_EQ(linearText(threadsOf(text, shape)), "#ttg.linear<{" + bases + ", block = []}>") << text;
    };
    expectBases("#ttg.amd_wmma<{version = 1, warpsPerCTA = [1, 2]}>", {32, 32},
                "register = [[2, 0], [4, 0], [8, 0], [16, 0]], lane = [[0, 1], [0, 2], [0, 4], [0, 8], [1, 0]], warp = "
                "[[0, 16]]");
    expectBases("#ttg.amd_wmma<{version = 2, isTranspose = true, ctaLayout = {warp = [[0, 1], [1, 0]]}}>", {32, 32},
                "register = [[0, 1], [0, 2], [0, 4]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 8]], warp = [[0, "
                "16], [16, 0]]");
    expectBases(
        "#ttg.amd_wmma<{version = 3, isTranspose = false, ctaLayout = {register = [[1, 0]], warp = [[0, 1]]}, "
        "instrShape = [32, 16, 128]}>",
        {32, 32},
        "register = [[1, 0], [2, 0], [4, 0], [16, 0], [0, 0]], lane = [[0, 1], [0, 2], [0, 4], [0, 8], [8, 0]], warp = "
        "[[0, 16]]");
    expectBases("gl.DotOperandLayout(1, gl.amd.AMDWMMALayout(1, False, [[1, 0]]), 16)", {32, 16},
                "register = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], lane = [[0, 1], [0, 2], [0, 4], [0, 8], [0, "
                "0]], warp = [[0, 0]]");
}

TEST(Gluon, WritesTheSameLayoutsOfThreads) {
    const std::string source = R"(mma: gl.constexpr = gl.NVMMADistributedLayout([2, 0], [1, 1], instr_shape=[16, 8])
a = gl.DotOperandLayout(operand_index=0, parent=mma, k_width=2)
)";
    const auto basesOf = [](const std::string& text, const Shape& shape) { return linearText(threadsOf(text, shape)); };
    EXPECT_EQ(basesOf(source, {16, 16}), basesOf("MMA_M16N8K16_A", {16, 16}));
    EXPECT_EQ(basesOf(source + "mma", {16, 8}), basesOf("MMA_M16N8_C", {16, 8}));
    EXPECT_EQ(basesOf("SliceLayout(dim=0, parent=BlockedLayout((1, 2), (1, 32), (1, 1), (1, 0)))", {64}),
              basesOf("(32,2):(2,1)", {64}));
    EXPECT_EQ(
        basesOf("AMDMFMALayout(3, [32, 32, 8], True, [2, 1])", {64, 32}),
        basesOf("#ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 1], instrShape = [32, 32, 8], isTransposed = true}>",
                {64, 32}));
    const StatedTensor stated = statedByThreads("<['16', '32'], bf16, BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])>");
    EXPECT_EQ(stated.shape, (Shape{16, 32}));
    EXPECT_EQ(stated.dtype, DType::BFloat16);
    EXPECT_THAT(errorOf([] { return threadsOf("gl.SliceLayout(0, blocked)", {4}); }),
                HasSubstr("blocked is not defined"));
}

TEST(Fragments, RepeatOverBuffersOnTheFirstOrTheLastAxis) {
    // A 16 by 16 matrix takes 8 registers, and its [9, 3] is in register 3 of lane 5.
    EXPECT_THAT(ownersAt(threadsOf("LDMATRIX", {3, 16, 16}), {2, 9, 3}), ElementsAre(Owner{5, 2 * 8 + 3}));
    EXPECT_THAT(ownersAt(threadsOf("LDMATRIX", {16, 16, 3}), {9, 3, 2}), ElementsAre(Owner{5, 2 * 8 + 3}));
    EXPECT_THAT(threadsOf("LDMATRIX", {16, 16, 3}).notes(), ElementsAre(HasSubstr("the first two axes, [16, 16]")));
    EXPECT_EQ(threadsOf("LDMATRIX", {2, 4, 8}).elementAt({31, 2}), ThreadLayout::kNoElement);
}

TEST(ThreadText, SaysWhyItDoesNotFit) {
    const auto refusal = [](const std::string& text, const Shape& shape) {
        return errorOf([&] { return threadsOf(text, shape); });
    };
    EXPECT_THAT(refusal("(32,4):(4,1)", {8, 8}), HasSubstr("is at position 64, but the tile [8, 8] has 64"));
    EXPECT_THAT(refusal(kMma, {16, 12}), HasSubstr("powers of two"));
    EXPECT_THAT(refusal(kMma, {2048, 1024}), HasSubstr("1,048,576 elements"));
    EXPECT_THAT(refusal("(65536,65536):(0,0)", {1}), HasSubstr("the limit is 1,048,576"));
    EXPECT_THAT(refusal("#a = #ttg.slice<{dim = 0, parent = #a}>", {2}), HasSubstr("no such axis"));
    EXPECT_THAT(refusal("#ttg.shared_linear<{offset = [[1]]}>", {2}), HasSubstr("says nothing of threads"));
}

}  // namespace
}  // namespace layoutscope
