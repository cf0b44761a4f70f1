#include <gmock/gmock.h>

#include "tests/core/io/reading_fixture.h"
#include "tests/support/picture_samples.h"

namespace layoutscope {
namespace {

using testing::HasSubstr;

class BitText : public ReadingTest {
protected:
    [[nodiscard]] std::string halves(const std::string& name, std::string_view text) const {
        return read(name, text, {.dtype = "float16"});
    }
};

TEST_F(BitText, MemoryFilesAreBitPatternsEvenWhereTheyLookDecimal) {
    EXPECT_EQ(read("a.memh", "1e02\n3800\n"), "uint16 [2] 7682 14336");
    EXPECT_EQ(halves("a.mem", "// tile: 2\r\n3c_00 /* one\r\n */ C000//two\r\n"), "float16 [2] 1 -2");
    EXPECT_EQ(halves("a.txt", "3c00\nc000\n"), "float16 [2] 1 -2");
    EXPECT_EQ(halves("a.memb", "0011_1100_0000_0000\n"), "float16 [1] 1");
    EXPECT_EQ(halves("a.memh.gz", samples::gzipOf("4000\n")), "float16 [1] 2");
    EXPECT_EQ(read("b.memh", "f\n1\n", {.dtype = "int4"}), "int4 [2] -1 1");
}

TEST_F(BitText, AddressesPlaceWords) {
    EXPECT_EQ(read("a.dat", "@102 03 ff\n@100 01\n@103 04\n"), "uint8 [4] 1 0 3 4");
    EXPECT_THAT(refusal("a.memh", "@0 00 @ffffffffff 00"), HasSubstr("limit"));
}

TEST_F(BitText, AWideWordHoldsItsFirstElementAtItsLowEnd) {
    EXPECT_EQ(read("a.memh", "0008000700060005_0004000300020001\n", {.dtype = "int16"}),
              "int16 [1, 8] 1 2 3 4 5 6 7 8");
    EXPECT_EQ(read("b.memh", "030201\n"), "uint8 [1, 3] 1 2 3");
    EXPECT_EQ(read("b.memh", "030201\n", {.dtype = "int32"}), "int32 [1] 197121");
}

TEST_F(BitText, PrefixedWordsReadAsDebuggersAndCompilersWriteThem) {
    EXPECT_EQ(
        halves("a.txt", "(gdb) x/4xh tile\n0x7ffe10 <tile>:\t0x3c00\t0x4000\n0x7ffe14 <tile+4>:\t0xc000\t0x0000\n"),
        "float16 [2, 2] 1 2 -2 0");
    EXPECT_EQ(halves("a.h", "unsigned char t[4] = {\n 0x00, 0x3c, 0x00,\n 0x40\n};\nunsigned int t_len = 4;\n"),
              "float16 [2] 1 2");
    EXPECT_EQ(read("b.txt", "0 0x1 0x1FFu", {.dtype = "int32"}), "int32 [3] 0 1 511");
    EXPECT_THAT(refusal("b.txt", "0 0x1 0x1FFu", {.dtype = "uint8"}), HasSubstr("does not fit 8 bits"));
    EXPECT_THAT(refusal("c.txt", "0x10 0x11\n0x12 13"), HasSubstr("line 2: '13' lacks the 0x"));
}

TEST_F(BitText, AnEmptyCellDoesNotShiftTheWordsAfterIt) {
    EXPECT_THAT(refusal("a.csv", "0x01,0x02,0x03\n0x04,,0x06\n"), HasSubstr("line 2: a word is missing"));
    EXPECT_EQ(read("b.csv", "tile,,one\n0x01,0x02,,\n,,,\n"), "uint8 [2] 1 2");
    EXPECT_EQ(read("a.h", "{{0x01, 0x02,}, {0x03, 0x04,},};"), "uint8 [4] 1 2 3 4");
}

TEST_F(BitText, UnknownBitsAndDoubtfulBasesAreRefused) {
    EXPECT_THAT(refusal("a.memh", "3c00\nxxxx\n"), HasSubstr("line 2: 'xxxx' has bits that are unknown"));
    EXPECT_THAT(refusal("a.txt", "1e02\n3800\n"), HasSubstr("give the format hex or text"));
    EXPECT_THAT(refusal("b.txt", "bc00\n3800\n"), HasSubstr("give the format hex or text"));
    EXPECT_THAT(refusal("a.mem", "00000011\n00000001\n"), HasSubstr("give the format memb, hex or text"));
    EXPECT_EQ(read("a.mem", "00000011\n00000001\n", {.format = "memb"}), "uint8 [2] 3 1");
    EXPECT_EQ(read("a.csv", "c0,c1\n10,20\n30,40\n"), "float64 [2, 2] 10 20 30 40");
    EXPECT_EQ(read("c.txt", "000001 12 34\n000002 56 78\n"), "float64 [2, 3] 1 12 34 2 56 78");
}

TEST_F(BitText, EveryKindOfDumpGivesTheSameBytes) {
    int count = 0;
    for (const char* dump :
         {"00000000: 2361 6263  #abc\n00000004: 6465       de\n",
          "$ xxd -g1 a.bin\r\n00000010: 23 61 62 63 64 65  #abcde\r\n",
          "00000000: 63626123     6564            #abcde\n", "00000000  23 61 62  63 64 65      |#abcde|\n00000006\n",
          "0000000 6123 6362 6564\n0000006\n", "0000000 63626123 00006564\n0000006\n"}) {
        EXPECT_EQ(read(fmt::format("{}.txt", ++count), dump, {.dtype = "uint8"}), "uint8 [6] 35 97 98 99 100 101")
            << dump;
    }
    EXPECT_EQ(read("plain", "0102\n03\n", {.dtype = "uint8", .format = "hexdump"}), "uint8 [3] 1 2 3");
}

TEST_F(BitText, AStarRepeatsTheLineBeforeIt) {
    EXPECT_EQ(read("a.txt", "00000000  01 02  |..|\n*\n00000006  03  |.|\n00000007\n", {.dtype = "uint8"}),
              "uint8 [7] 1 2 1 2 1 2 3");
    EXPECT_THAT(refusal("b.txt", "00000000  01 02  |..|\n*\n"), HasSubstr("cut off"));
    EXPECT_THAT(refusal("c.txt", "00000000  01 02  |..|\n*\nf00000000\n"), HasSubstr("limit"));
}

TEST_F(BitText, DumpsThatLoseLinesOrHideTheirOrderAreRefused) {
    EXPECT_THAT(refusal("a.txt", "00000000: 6162  ab\n00000004: 6364  cd\n"), HasSubstr("line 2: the offset 00000004"));
    EXPECT_THAT(refusal("b.txt", "00000000: 00000001  ....\n"), HasSubstr("reversed by xxd -e"));
}

}  // namespace
}  // namespace layoutscope
