#include <gmock/gmock.h>

#include "core/threads/access_words.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TileAccess accessTo(const std::string& threads, const std::string& memory, const Shape& shape, DType dtype,
                    AccessOptions options = {}) {
    return {ThreadLayout::make(threads, shape, dtype), Layout::make(memory, shape, dtype), dtype, options};
}

/// Lane r holds row r of 32 floats.
TileAccess rowPerLane(const std::string& memory, int bytes) {
    return accessTo("(32,32):(1,32)", memory, {32, 32}, DType::Float32, {.widestVectorBytes = bytes});
}

TEST(Banks, APrintedCopyIsCountedAsLdmatrixIfItsAtomIsThat) {
    const auto isLdmatrix = [](const std::string& atom) {
        const std::string copy = "Tiler_MN: (_16,_16)\nTiledLayout_TV: ((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))\n";
        return accessOptionsOf(ThreadLayout::make(copy + atom + "\nValueType: 16b", {16, 16}, DType::Float16)).ldmatrix;
    };
    EXPECT_TRUE(isLdmatrix("ValLayoutSrc: (_32,_8):(_8,_1)\nValLayoutDst: (_32,(_2,_4)):(_2,(_1,_64))"));
    EXPECT_TRUE(isLdmatrix("ValLayoutSrc: (_32,(_2,_2)):(_2,(_1,_64))\nValLayoutDst: ((_16,_2),_8):((_8,_0),_1)"));
    EXPECT_FALSE(isLdmatrix("ValLayoutSrc: (_1,_8):(_0,_1)\nValLayoutDst: (_1,_8):(_0,_1)"));
}

TEST(Banks, APhaseHasFewerLanesForAWiderLoad) {
    for (const int bytes : {4, 8, 16}) {
        const TileAccess plain = rowPerLane("plain", bytes);
        EXPECT_EQ(plain.vectorBits(), 8 * bytes);
        EXPECT_EQ(plain.worst().ways, 128 / bytes);
        EXPECT_EQ(plain.worst().phases, bytes / 4);
        EXPECT_EQ(plain.worst().passes, 32);
        EXPECT_EQ(plain.worst().sectors, 32);
    }
    const TileAccess access = rowPerLane("plain", 16);
    EXPECT_EQ(describeCollision(access.accessOf({3, 5}).collisions[1]), "lanes 8-15 want 8 different words of bank 4");
    EXPECT_EQ(describeBanks(access), "8-way conflicts: 256 passes where 32 would do");
    EXPECT_EQ(describeSectors(access), "256 sectors of 32 bytes in 8 accesses, 50% used");
}

TEST(Banks, The128ByteSwizzleSuitsOnlyWideLoads) {
    for (const int bytes : {4, 8, 16}) EXPECT_EQ(rowPerLane("SWIZZLE_128B", bytes).worst().ways, 16 / bytes);
}

TEST(Banks, LanesThatShareAWordCostNothing) {
    EXPECT_EQ(accessTo("(32,1):(1,0)", "plain", {32}, DType::Int8).worst().passes, 1);
    EXPECT_EQ(accessTo("(32,1):(0,0)", "plain", {32}, DType::Float32).worst().passes, 1);
    EXPECT_EQ(accessTo("(32,1):(2,0)", "plain", {64}, DType::Float32).worst().passes, 2);
}

TEST(Banks, DifferentBytesOfOneBankCollideIfTheirWordsDiffer) {
    // Lane l is at byte 64·l, or the one after it: 16 words in each of banks 0 and 16.
    EXPECT_EQ(accessTo("(32,1):(1,0)", "((2,16)):((65,128))", {32}, DType::Int8).worst().ways, 16);
}

TEST(Banks, PairsOfLanesAtOneAddressHalveThePhases) {
    EXPECT_EQ(accessTo("((2,16),4):((0,4),1)", "plain", {64}, DType::Float32).worst().phases, 2);
    EXPECT_EQ(accessTo("((16,2),4):((4,0),1)", "plain", {64}, DType::Float32).worst().phases, 4);
}

TEST(Vectors, NeedAnAlignedRunInEveryThreadButNoOrderOfRegisters) {
    EXPECT_EQ(rowPerLane("(32,32):(34,1)", 16).vectorElements(), 2);
    EXPECT_EQ(rowPerLane("(32,32):(1,32)", 16).vectorElements(), 1);
    EXPECT_EQ(rowPerLane("Sw<5,0,5> o _0 o (32,32):(32,1)", 16).vectorElements(), 1);
    EXPECT_THAT(accessTo("(32,(2,2)):(4,(2,1))", "plain", {128}, DType::Float32).loads(),
                ElementsAre(ElementsAre(0, 2, 1, 3)));
    const TileAccess copies = accessTo("(32,(2,2)):(2,(1,0))", "plain", {64}, DType::Float32);
    EXPECT_THAT(copies.loads(), ElementsAre(ElementsAre(0, 1)));
    EXPECT_EQ(&copies.accessOf({0, 3}), copies.accesses().data());
}

TEST(Ldmatrix, TakesAPhaseForEachMatrix) {
    for (const char* threads : {"LDMATRIX", "LDMATRIX_TRANS", "MMA_M16N8K16_A", "MMA_M16N8K16_B"}) {
        const TileAccess plain = accessTo(threads, "plain", {16, 64}, DType::Float16, {.ldmatrix = true});
        EXPECT_EQ(plain.loads().size(), 4) << threads;
        EXPECT_EQ(plain.worst().phases, 4) << threads;
        EXPECT_EQ(plain.worst().passes, 32) << threads;
        EXPECT_FALSE(accessTo(threads, "SWIZZLE_128B", {16, 64}, DType::Float16, {.ldmatrix = true}).hasConflicts());
    }
    EXPECT_THAT(
        errorOf([] { return accessTo("LDMATRIX", "(8,8):(12,1)", {8, 8}, DType::Float16, {.ldmatrix = true}); }),
        HasSubstr("not each 16 aligned bytes"));
}

TEST(Ldmatrix, IsCountedBesideTheNarrowLoadsThatItCouldReplace) {
    // A plain load of B reads every second row, which this swizzle spreads. ldmatrix reads all 8.
    const TileAccess access = accessTo("MMA_M16N8K16_B", "Sw<2,3,4> o _0 o (16,64):(64,1)", {16, 64}, DType::Float16);
    EXPECT_EQ(describeBanks(access), "no conflicts: 32 passes");
    EXPECT_EQ(describeLdmatrix(access), "4 loads a warp; 2-way conflicts: 32 passes where 16 would do");
    EXPECT_EQ(describeLdmatrix(rowPerLane("plain", 4)), "");
}

/// Each figure is the one that Triton 3.9 printed.
TEST(Banks, GluonsFigureIsGivenWithItsReasonWhereItDiffers) {
    const auto gluon = [](const std::string& threads, const std::string& memory, const Shape& shape, DType dtype) {
        return describeGluon(accessTo(threads, memory, shape, dtype));
    };
    EXPECT_EQ(gluon("BlockedLayout([4,2],[2,16],[2,1],[0,1])", "SwizzledSharedLayout(1,4,4,[0,1])", {32, 128},
                    DType::Float16),
              "Gluon's bank_conflicts gives 3: it misses lanes that want different bytes of one bank");
    EXPECT_EQ(
        gluon("BlockedLayout([2,2],[16,2],[2,1],[0,1])", "SwizzledSharedLayout(1,1,8,[1,0])", {64, 32}, DType::Float32),
        "Gluon's bank_conflicts gives 7: it assumes a narrower load");
    EXPECT_EQ(gluon("BlockedLayout([4,4],[8,4],[4,1],[0,1])", "NVMMASharedLayout(64,64,2)", {8, 128}, DType::Float64),
              "Gluon's bank_conflicts gives 0: it does not merge the phases of lanes that pair up");
    EXPECT_EQ(gluon("BlockedLayout([1,4],[32,1],[1,1],[1,0])", "plain", {32, 32}, DType::Float32), "");
}

TEST(Remedies, AreTheTextbookOnes) {
    const std::vector<Remedy> scalar = findRemedies(rowPerLane("plain", 4));
    ASSERT_EQ(scalar.size(), 2);
    EXPECT_EQ(scalar[0].layout, "Sw<5,0,5> o _0 o (_32,_32):(_32,_1)");
    EXPECT_EQ(scalar[1].layout, "(_32,_32):(_33,_1)");
    EXPECT_EQ(describeRemedy(scalar[1]), "pad each 32 elements by 1 (124 bytes more)");

    const std::vector<Remedy> matrices =
        findRemedies(accessTo("LDMATRIX", "plain", {16, 64}, DType::Float16, {.ldmatrix = true}));
    ASSERT_EQ(matrices.size(), 2);
    EXPECT_EQ(matrices[0].layout, "Sw<3,3,3> o _0 o (_16,_64):(_64,_1)");
    EXPECT_EQ(matrices[1].layout, "(_16,_64):(_72,_1)");
    EXPECT_THAT(findRemedies(rowPerLane("SWIZZLE_128B", 16)), IsEmpty());
}

TEST(Remedies, ReplaceASwizzleThatDoesNotWork) {
    const std::vector<Remedy> remedies = findRemedies(rowPerLane("Sw<2,2,3> o _0 o (32,32):(32,1)", 16));
    ASSERT_FALSE(remedies.empty());
    EXPECT_EQ(remedies[0].change, "swizzle with Sw<3,2,3>, in place of the present swizzle");
}

TEST(TileKeys, GiveEachCellItsValue) {
    const TileAccess access = accessTo("WGMMA_M64_D", "(64,8):(10,1)", {64, 8}, DType::Float16);
    const std::int64_t element = 25 * 8 + 3;
    EXPECT_EQ(access.valueOf(TileKey::Thread, element), 37);
    EXPECT_EQ(access.valueOf(TileKey::Warp, element), 1);
    EXPECT_EQ(access.valueOf(TileKey::Lane, element), 5);
    EXPECT_EQ(access.valueOf(TileKey::Register, element), 3);
    EXPECT_EQ(access.valueOf(TileKey::Offset, element), 253);
    EXPECT_EQ(access.valueOf(TileKey::Bank, element), 30);
    EXPECT_EQ(access.countOf(TileKey::Warp), 4);
}

}  // namespace
}  // namespace layoutscope
