#include "tests/app/cli_fixture.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;

/// `ref.npy` holds 1, 2, 3, ... as float32 [2, 19, 3, 5], and `out.bin` the same as float16 NC1HWC0.
class Diagnosis : public CliTest {
protected:
    void SetUp() override {
        json("probe --shape 2,19,3,5 --dtype float32 -o ref.npy");
        json("convert ref.npy --to NC1HWC0 --cast float16 -o out.bin");
    }
};

TEST_F(Diagnosis, CompareTakesTheShapeFromTheReferenceAndChecksPadding) {
    EXPECT_EQ(json("compare ref.npy out.bin --dtype fp16 --from NC1HWC0").at("equal"), true);
    const Json dirty = json("compare ref.npy out.bin --dtype fp16 --from NC1HWC0 --fill nan", 1);
    EXPECT_EQ(dirty.at("mismatched"), 0);
    EXPECT_EQ(dirty.at("dirty_padding"), 2 * 13 * 3 * 5);
    EXPECT_CONTAINS(trouble("compare out.bin ref.npy"), "--ref-dtype: out.bin");
    EXPECT_CONTAINS(trouble("compare ref.npy ref.npy --rtol -1"), "--rtol");
}

TEST_F(Diagnosis, CompareShowsTheDigitsInWhichIntegersDiffer) {
    folder.write("a.txt", "123456789");
    folder.write("b.txt", "123456788");
    const std::string report = cli("compare a.txt b.txt --ref-dtype int32 --dtype int32").out;
    EXPECT_CONTAINS(report, "123456789  123456788  -1");
}

TEST_F(Diagnosis, ExplainNamesTheLayoutAndRestores) {
    const Json report = json("explain ref.npy out.bin --restore back.npy", 1);
    EXPECT_EQ(report.at("verdict"), "explained");
    EXPECT_EQ(report.at("candidates").at(0).at("layout"), "NC1HWC0");
    EXPECT_EQ(report.at("candidates").at(0).at("dtype"), "float16");
    EXPECT_EQ(folder.read("back.npy"), folder.read("ref.npy"));
    EXPECT_EQ(json("explain ref.npy out.bin --dtype fp16 --from NC1HWC0").at("verdict"), "match");
    EXPECT_CONTAINS(trouble("explain ref.npy out.bin --restore out.bin"), "out.bin");
}

TEST_F(Diagnosis, TheToleranceFlagsWorkInEveryCommand) {
    json("convert ref.npy --scale 1.001 -o scaled.npy");
    for (const std::string command : {"compare", "explain", "audit"}) {
        EXPECT_EQ(cli(command + " ref.npy scaled.npy").code, 1) << command;
        EXPECT_EQ(cli(command + " ref.npy scaled.npy --rtol 2e-3").code, 0) << command;
        EXPECT_EQ(cli(command + " ref.npy scaled.npy --atol 0.5").code, 1) << command;
        EXPECT_EQ(cli(command + " ref.npy scaled.npy --atol 0.6").code, 0) << command;
    }
}

TEST_F(Diagnosis, TextIsAllowedItsPrintedDigitsInEveryCommand) {
    folder.write("exact.txt", "0.12345678 -1.98765432 3.14159265 0.00271828");
    json("convert exact.txt --cast float32 -o exact.npy");
    folder.write("printed.txt", "0.1235 -1.9877 3.1416 0.0027");
    folder.write("wrong.txt", "0.1235 -1.9877 3.1416 0.0029");
    for (const std::string command : {"compare", "explain", "audit"}) {
        EXPECT_EQ(cli(command + " exact.npy printed.txt").code, 0) << command;
        EXPECT_EQ(cli(command + " exact.npy wrong.txt").code, 1) << command;
    }
}

TEST_F(Diagnosis, AnAuditStartsWithItsVerdictAndFitsAScreen) {
    ASSERT_EQ(
        shell(
            "mkdir a b; for i in $(seq 2 40); do cp ref.npy a/$i.npy; cli convert ref.npy --scale $i -o b/$i.npy; done")
            .code,
        0);
    const std::string report = cli("audit a b").out;
    EXPECT_TRUE(report.starts_with("failed: 0 of 39 pairs ok\n")) << report;
    EXPECT_LE(std::ranges::count(report, '\n'), 24);
    EXPECT_GT(std::ranges::count(cli("audit a b --all").out, '\n'), 2 * 39);
    EXPECT_EQ(json("audit a b --ignore '[1-3]?*' --ignore '[2-9].*'", 1).at("ignored").size(), 38U);
}

TEST_F(Diagnosis, AnAuditFailsOnAFileThatItCannotReadOnEitherSide) {
    ASSERT_EQ(shell("mkdir a b; cp ref.npy a; cp ref.npy b; ln -s gone.npy b/link.npy").code, 0);
    EXPECT_EQ(json("audit a b", 1).at("summary"), "1 of 1 pairs ok; 1 of the other unreadable");
    EXPECT_EQ(cli("audit b a").code, 1);
    EXPECT_EQ(cli("audit a b --ignore link.npy").code, 0);
}

TEST_F(Diagnosis, GuessSaysThatItGuesses) {
    EXPECT_CONTAINS(cli("guess out.bin --shape 2,19,3,5").out, "These are guesses");
    EXPECT_CONTAINS(cli("guess out.bin").out, "These are guesses");
    EXPECT_EQ(json("guess out.bin --shape 2,19,3,5 --dtype fp16").at("candidates").at(0).at("layout"), "NC1HWC0");
}

TEST_F(Diagnosis, ProbeHoldsAPackerToItsLayout) {
    const std::string probe = "probe --shape 2,19,3,5 --dtype int8 ";
    EXPECT_EQ(json(probe + "-o p.npy").at("files"), Json({"p.0.npy", "p.1.npy"}));
    ASSERT_EQ(shell("for k in 0 1; do cli convert p.$k.npy --to nChw8c -o o$k.bin; done").code, 0);
    EXPECT_EQ(json(probe + "--to nChw8c --check o0.bin o1.bin").at("ok"), true);
    EXPECT_EQ(json(probe + "--to nChw4c --check o0.bin o1.bin", 1).at("first_departure").at("slot"), 4);
    EXPECT_CONTAINS(trouble(probe + "--check o0.bin"), "takes 2 probe");
}

}  // namespace
}  // namespace layoutscope
