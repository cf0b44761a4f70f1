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

TEST_F(BitText, ACArrayHasElementsOfItsDeclaredType) {
    EXPECT_EQ(read("a.h", "const uint16_t w[] = {0x10, 0x20};", {.dtype = "uint16"}), "uint16 [2] 16 32");
    EXPECT_EQ(read("b.h", "unsigned int w[2] =\n{0x01, 0x02};\nconst int n = 0x02;\n"), "uint32 [2] 1 2");
    EXPECT_THAT(refusal("c.txt", "uint8_t w[] = {0x01, 0x02};\nuint8_t b[] = {0x03};\n"),
                HasSubstr("line 2: a second array"));
}

TEST_F(BitText, PrintedListsAreReadOrExplained) {
    EXPECT_EQ(read("a.txt", "['0x10', '0x20']\n"), "uint8 [2] 16 32");
    EXPECT_THAT(refusal("b.txt", "$1 = {0x1, 0x2, 0x0 <repeats 38 times>}\n"), HasSubstr("set print repeats"));
    EXPECT_THAT(refusal("c.txt", "0x4020 <t>:\t1\t32\t153\n"), HasSubstr("print them again with gdb's x/x"));
}

TEST_F(BitText, NumberedLinesMustFollowOnFromEachOther) {
    EXPECT_THAT(refusal("a.txt", "0x10 <t>: 0x01 0x02\n0x12 <t+2>: 0x03 0x04\n0x16 <t+6>: 0x07 0x08\n"),
                HasSubstr("line 3: the address '0x16' does not follow on"));
    EXPECT_THAT(refusal("b.txt", "0x10: 0x01\n0x10: 0x01\n"), HasSubstr("line 2: the address"));
    EXPECT_THAT(refusal("a.mem", "0: 0a\n1: 0b\n4: 0c\n"), HasSubstr("line 3: the address"));
    EXPECT_EQ(read("c.txt", "0x10: 0x01 0x02\n0x12: 0x03\n0x13: 0x04\n"), "uint8 [4] 1 2 3 4");
    EXPECT_EQ(read("d.txt", "8: 0x01\n9: 0x02\n10: 0x03\n"), "uint8 [3] 1 2 3");
    EXPECT_EQ(read("e.txt", "12:00:01 tile: 0x01\n12:00:01 tile: 0x02\n"), "uint8 [2] 1 2");
}

TEST_F(BitText, RecordsAndOtherRadixesAreNamedAndNotTakenForWords) {
    EXPECT_THAT(refusal("a.hex", ":020000000102FB\r\n:00000001FF\r\n"), HasSubstr("objcopy -I ihex"));
    EXPECT_THAT(refusal("cut.hex", ":020000000102FB\r\n"), HasSubstr("objcopy -I ihex"));
    EXPECT_THAT(refusal("b.hex", "S0030000FC\nS10500000102F7\n"), HasSubstr("objcopy -I srec"));
    EXPECT_THAT(refusal("a.txt", "0000000 001001 002003 003005 004007\n0000010\n"),
                HasSubstr("dump it again in hexadecimal"));
    EXPECT_THAT(refusal("b.txt", "0000000 001 002\n0000002\n"), HasSubstr("dump it again in hexadecimal"));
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
