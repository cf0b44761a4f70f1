#include "tests/core/io/reading_fixture.h"

namespace layoutscope {
namespace {

using Text = ReadingTest;

TEST_F(Text, OrdinaryVariantsReadTheSame) {
    for (const char* sample : {
             "1.5 -2 3\n4 5 60\n",
             "# made by savetxt\n1.5e+00,-2,3\r\n4,5,6e1\r\n\r\n",
             "\uFEFF1.5\t-2\t3\r4\t5\t60",
             "Output of layer 3\na;b;c\n1,5;-2;3;\n4;5;60;\n;;;\n",
             "\"1.5\", \"−2\", \"3\"\n\"4\", \"5\", \"+60\"",
             ",0,1,2\n0,1.5,-2,3\n1,4,5,60\n",
             "[[ 1.5 -2.\n   3. ]\n [ 4.   5.  60. ]]",
             "out: tensor([[1.5000, -2.0000, 3.0000],\n [4.0000, 5.0000, 60.0000]], grad_fn=<AddBackward0>)",
             "```\n[[1.5,\xC2\xA0-2, 3], [4, 5, 60]]\n```\n",
             "{{1.5, -2, 3}, {4, 5, 60}};",
             "[1.5, -2, 3;\n 4, 5, 60]",
         }) {
        EXPECT_EQ(read("a.txt", sample), "float64 [2, 3] 1.5 -2 3 4 5 60") << sample;
    }
}

TEST_F(Text, SpecialValuesAndAPrintedDType) {
    EXPECT_EQ(read("a", "nan\ninf\n-inf\n-0.\n1e-310\nTrue\n"), "float64 [6] nan inf -inf -0 1e-310 1");
    EXPECT_EQ(read("a", "array([[1], [2]], dtype=int16)"), "int16 [2, 1] 1 2");
    EXPECT_EQ(read("a.txt", "1\n2\n3\n4", {.dtype = "int8", .shape = "2,-1"}), "int8 [2, 2] 1 2 3 4");
}

TEST_F(Text, LargeIntegersAreExactOrNoted) {
    const Listing listing = open("a.txt", "9007199254740993");
    EXPECT_CONTAINS(listing.tensors[0].note, "rounds");
    EXPECT_EQ(readTensor(listing.tensors[0], {.dtype = "int64"}).tensor.bitsAt({0}), 9007199254740993U);
}

TEST_F(Text, WhatIsSkippedOrAssumedIsNoted) {
    EXPECT_CONTAINS(open("a.csv", "x,y\n1,2\n").tensors[0].note, "skipped as a title: 'x,y'");
    EXPECT_CONTAINS(open("a.csv", "5.303;12\n1.200;7\n").tensors[0].note, "if it separates thousands");
    EXPECT_EQ(open("a.csv", "5.303;12\n0.200;7\n").tensors[0].note, "");
}

TEST_F(Text, OneColumnOfDecimalCommasIsReadAsSuchOrDoubted) {
    EXPECT_EQ(read("a.csv", "0,35\n2,05\n3\n"), "float64 [3] 0.35 2.05 3");
    EXPECT_EQ(read("a.csv", "Wert\r\n1,5\r\n-0,25\r\n"), "float64 [2] 1.5 -0.25");
    EXPECT_CONTAINS(refusal("a.csv", "1,234\n12,045\n"), "could be decimal or separate thousands");
    EXPECT_EQ(read("a.csv", "0,35\n2,75\n"), "float64 [2, 2] 0 35 2 75");
    EXPECT_CONTAINS(open("a.csv", "0,35\n2,75\n").tensors[0].note, "may be one number with a decimal comma");
    for (const char* twoColumns : {"1,5\n2,-7\n", "1, 5\n2, 7\n", "1,5\n2.5,7\n"}) {
        EXPECT_EQ(open("a.csv", twoColumns).tensors[0].note, "") << twoColumns;
    }
    EXPECT_EQ(open("a.csv", "x,y\n1,5\n").tensors[0].note, "a line is skipped as a title: 'x,y'");
}

TEST_F(Text, ThePandasHeaderOfASeriesIsSkippedOrDoubted) {
    const std::string seven = "0.5\n1.5\n2.5\n3.5\n4.5\n5.5\n6.5\n";
    EXPECT_EQ(read("a.csv", "0\n" + seven + "7.0\n"), "float64 [8] 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7");
    EXPECT_EQ(read("a.csv", ",0\n0,0.5\n1,1.5\n"), "float64 [2] 0.5 1.5");
    EXPECT_EQ(read("a.csv", ",0\n0,5\n1,7\n"), "float64 [2] 5 7");
    const TensorEntry doubted = open("a.txt", "0\n" + seven + "7.5\n").tensors[0];
    EXPECT_EQ(doubted.shape, Shape{9});
    EXPECT_CONTAINS(doubted.note, "may be the header that pandas writes");
    EXPECT_CONTAINS(open("a.csv", "0\n17\n4\n").tensors[0].note, "may be the header");
    EXPECT_EQ(open("a.txt", "0\n17\n4\n").tensors[0].note, "");
    // Only %g and its like write whole floats bare.
    EXPECT_EQ(open("a.txt", "0\n0.5\n0\n1.5\n").tensors[0].note, "");
}

TEST_F(Text, ItsDigitsTellHowFarPrintingMovedANumber) {
    for (const auto& [sample, absolute, relative] : std::initializer_list<std::tuple<const char*, double, double>>{
             {"12.3457 0.0012 -3.5000 nan", 5e-5, 0},                 // %.4f
             {"12.3457 0.0012 -3.5 0.0", 5e-5, 0},                    // round(4)
             {"1.234567 1.2e-05 0.25", 5e-7, 0},                      // round(6)
             {"tensor([ 0.3456, -1.3032, 10.0000])", 5e-5, 0},        // PyTorch
             {"0,25;11,50", 5e-3, 0},                                 // A spreadsheet
             {"123.457 0.00123457 1.2345e-07 1.23457e+06", 0, 5e-6},  // %g
             {"1.250e+02 -3.000e-04", 0, 5e-4},                       // %.3e
             {"1.25e+30 3.75e+25", 0, 5e-3},
             {"0.345584184 0.82161814 -1.30315721", 0, 5e-9},                  // %.9g
             {"[0.34558418 0.8216181 -1.3031572 0.00123457]", 5e-9, 0x1p-24},  // NumPy, of float32
             {"3 -40 22122780", 0, 0},
             {"3.000e+00 4.0 True inf", 0, 0}}) {
        const PrintedRounding printed = open("a.txt", sample).tensors.at(0).printed;
        EXPECT_DOUBLE_EQ(printed.absolute, absolute) << sample;
        EXPECT_DOUBLE_EQ(printed.relative, relative) << sample;
    }
}

TEST_F(Text, MistakesAndAmbiguitiesNameTheLineAndTheCause) {
    for (const auto& [sample, message] : std::initializer_list<std::pair<const char*, const char*>>{
             {"1 2\n3\n", "line 2: it has 1 values, but the rows before it have 2"},
             {"1,2,3\n4,,6\n", "line 2: a value is missing"},
             {",14\n15,92\n", "line 1: a value is missing"},
             {"n/a,2\n3,4\n", "line 1: 'n/a' is not a number"},
             {"1,2\n#N/A,4\n", "line 2: '#N/A' is not a number"},
             {"1,234;5\n2,345;6\n", "could be decimal or separate thousands"},
             {"[0 1 ... 8 9]", "values were left out"},
             {"[[1, 2],\n [3]]", "line 2: the nesting is ragged"},
             {"[[1, 2], [3, 4", "never closed"},
             {"array([300], dtype=uint8)", "'300' does not fit uint8"}}) {
        EXPECT_CONTAINS(refusal("a.txt", sample), message);
    }
}

}  // namespace
}  // namespace layoutscope
