#include <gmock/gmock.h>

#include "tests/app/cli_fixture.h"

namespace layoutscope {
namespace {

using testing::HasSubstr;
using KernelsCli = CliTest;

TEST_F(KernelsCli, MapTakesTheShapeAndDTypeFromTheText) {
    const nlohmann::json found = json("map --to 's32[2,3]{0,1}' --all");
    EXPECT_EQ(found.at("offsets"), nlohmann::json({0, 2, 4, 1, 3, 5}));
    EXPECT_EQ(found.at("bytes"), 24);
    EXPECT_EQ(found.at("cute"), "(_2,_3):(_1,_2)");
    EXPECT_THAT(trouble("map --to NHWC --dtype int8"), HasSubstr("--shape: it is required"));
    EXPECT_THAT(trouble("map --to NHWC --shape 1,2,3,4"), HasSubstr("--dtype: it is required"));
    EXPECT_THAT(trouble("map --to '(16,64):(64,1)' --threads LDMATRX"), HasSubstr("did you mean LDMATRIX"));
}

TEST_F(KernelsCli, MapKeepsTheElementThatWasAskedForWhenItsSlotIsShared) {
    const nlohmann::json found = json("map --to '(2,3):(0,1)' --index 1,2");
    EXPECT_EQ(found.at("slot"), 2);
    EXPECT_EQ(found.at("index"), nlohmann::json({1, 2}));
    EXPECT_EQ(found.at("shares_slots"), true);
}

TEST_F(KernelsCli, MapListsOwnersAndConflicts) {
    EXPECT_EQ(json("map --shape 2 --threads '((2,2),1):((1,0),0)' --all").at("owners").dump(),
              "[[[0,0],[2,0]],[[1,0],[3,0]]]");
    const std::string tile = "map --to '(16,64):(64,1)' --threads LDMATRIX";
    const nlohmann::json access = json(tile).at("access");
    EXPECT_EQ(access.at("passes"), 128);
    EXPECT_EQ(access.at("worst").at("collisions").at(0).at("lanes"), nlohmann::json({0, 1, 2, 3, 4, 5, 6, 7}));
    EXPECT_EQ(access.at("remedies").at(1).at("layout"), "(_16,_64):(_72,_1)");
    EXPECT_EQ(json(tile + " --load 4").at("access").at("with_ldmatrix").at("loads"), 4);
    EXPECT_EQ(json("map --dtype float32 --shape 32,32 --threads 'BlockedLayout([1,4],[32,1],[1,1],[1,0])' --to plain")
                  .at("access")
                  .at("gluon_bank_conflicts"),
              7);
    EXPECT_THAT(cli(tile).out, HasSubstr("swizzle with Sw<3,3,3>"));
    EXPECT_THAT(cli("map --dtype float32 --to 32:32 --threads '(32,1):(1,0)'").out, HasSubstr("warp 0, register 0\n"));
}

TEST_F(KernelsCli, AnErrorIsMarkedOnItsOwnLine) {
    EXPECT_THAT(trouble("map --shape 4 --threads '#a = #b\n#b = #ttg.blocked<{order = [0;]}>'"),
                HasSubstr("--threads: expected ',' or ']', but found ';'\n"
                          "    #b = #ttg.blocked<{order = [0;]}>\n"
                          "                                 ^\n"));
}

TEST_F(KernelsCli, ConvertReadsAndWritesPastedLayouts) {
    folder.write("x.bin", "abcdef");
    EXPECT_EQ(cli("convert x.bin --from 'u8[2,3]{0,1}' -o -").out, "acebdf");
    EXPECT_EQ(cli("convert x.bin --from 'u8[2,3]' --to '(2,3):(4,1)' --fill 46 -o -").out, "abc.def");
    EXPECT_EQ(cli("convert x.bin --dtype uint8 --from '(2,6):(0,1)' -o -").out, "abcdefabcdef");
    EXPECT_EQ(json("convert x.bin --from 'u8[6]' --to 'f32[6]{0:T(4)}' -o y.bin").at("bytes"), 32);
    EXPECT_THAT(trouble("convert x.bin --from 'u8[2,3]' --to '(2,3):(0,1)' -o y.bin"),
                HasSubstr("read but not written"));
}

}  // namespace
}  // namespace layoutscope
