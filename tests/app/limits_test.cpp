// Past a limit, the program refuses and names it, without first using what the input asks for.

#include "tests/app/cli_fixture.h"
#include "tests/support/format_samples.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

namespace layoutscope::samples {
namespace {

using namespace std::string_literals;

std::string repeated(const std::string& piece, int count) {
    std::string pieces;
    while (count-- > 0) pieces += piece;
    return pieces;
}

/// Makes the last member of an archive claim to inflate to `sizeBytes`, and the archive large enough for that.
std::string claiming(const std::string& name, const std::string& start, std::uint32_t sizeBytes, Members others = {}) {
    std::string noise(4 << 20, '\0');
    std::uint32_t state = 1;
    for (char& byte : noise) byte = static_cast<char>((state = state * 1664525 + 1013904223) >> 24);
    others.emplace_back(name, start + noise);
    std::string archive = zipped(others, true);
    return archive.replace(archive.rfind("PK\1\2") + 24, 4, u32(sizeBytes));
}

class Limits : public CliTest {
protected:
    void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer)
        GTEST_SKIP() << "the sanitizers reserve terabytes of address space";
#endif
    }

    /// With 400 MB of address space. The limit on processor time only turns a hang into a failure.
    [[nodiscard]] std::string refusal(const std::string& arguments) const {
        const Outcome outcome = shell("ulimit -v 400000 -t 60; cli " + arguments);
        EXPECT_EQ(outcome.code, 2) << arguments;
        return outcome.err;
    }

    [[nodiscard]] std::string refusalOf(const std::string& name, std::string_view bytes) const {
        folder.write(name, bytes);
        return refusal("convert " + name + " --backend cpu -o out.bin");
    }
};

TEST_F(Limits, AnOrdinaryConversionFits) {
    folder.write("a.npy", npyFile("|u1", "(2000, 2000)", std::string(4'000'000, '\1')));
    EXPECT_EQ(
        shell("ulimit -v 400000; taskset -c 0 \"$CLI\" convert a.npy --to FRACTAL_NZ --backend cpu -o out.bin").code,
        0);
}

TEST_F(Limits, Rank) {
    EXPECT_CONTAINS(refusalOf("a.npy", npyFile("|u1", "(" + repeated("1,", 33) + ")", "a")), "limit of 32");
    EXPECT_CONTAINS(refusal("map --dtype int8 --to NHWC --shape " + repeated("1,", 13)), "limit is 12");
    EXPECT_CONTAINS(refusal("map --dtype int8 --shape 2 --to 'a -> a" + repeated(" 1", 32) + "'"), "limit is 32");
}

TEST_F(Limits, Nesting) {
    const std::string json = R"({"weight_map":)" + std::string(1'000'000, '[') + std::string(1'000'000, ']') + "}";
    EXPECT_CONTAINS(refusalOf("a.safetensors", counted(json)), "limit of 64 levels");
    EXPECT_CONTAINS(refusalOf("deep.json", json), "limit of 64 levels");
    folder.write("b.npy", npyFile("|u1", "()", "a"));
    EXPECT_CONTAINS(refusal("audit b.npy b.npy --expect deep.json"), "limit of 64 levels");
    EXPECT_CONTAINS(shell("LAYOUTSCOPE_LAYOUTS=deep.json cli layouts").err, "limit of 64 levels");
    EXPECT_CONTAINS(refusalOf("a.pkl", pickle("N" + repeated("\x85", 100'000))), "limit of 64 levels");
    EXPECT_CONTAINS(refusalOf("a.gguf", "GGUF" + u32(3) + u64(0) + u64(1) + counted("k") + u32(9) +
                                            repeated(u32(9) + u64(1), 100'000)),
                    "limit of 64 levels");
    std::string graph;
    for (int level = 0; level < 1000; ++level) graph = nested(1, nested(5, nested(6, graph)));
    EXPECT_CONTAINS(refusalOf("a.onnx", number(1, 8) + nested(7, graph)), "limit of 64 levels");
    EXPECT_CONTAINS(refusalOf("a.txt", std::string(1'000'000, '[')), "limit of 32");
}

TEST_F(Limits, HeaderSize) {
    EXPECT_CONTAINS(refusalOf("a.safetensors", u64(100'000'001) + "{\"a\":"), "limit of 100 MB");
    EXPECT_CONTAINS(refusalOf("a.npy", "\x93NUMPY\2\0"s + u32(100'000'001)), "limit of 100 MB");
    EXPECT_CONTAINS(refusalOf("a.pt", claiming("m/data.pkl", "", 100'000'001)), "limit of 100 MB");
}

TEST_F(Limits, TensorCount) {
    EXPECT_CONTAINS(refusalOf("a.gguf", "GGUF" + u32(3) + u64(1'000'001) + u64(0)), "limit of 1,000,000");
    EXPECT_CONTAINS(refusalOf("a.params", u64(0x112) + u64(0) + u64(1'000'001)), "limit of 1,000,000");
    // This format states no count, and the first million tensors need their room.
    folder.write("a.onnx", number(1, 8) + nested(7, repeated(nested(5, number(2, 8)), 1'000'001)));
    EXPECT_CONTAINS(shell("ulimit -v 1200000; cli info a.onnx").err, "limit of 1,000,000");
}

TEST_F(Limits, SizesAreCheckedBeforeAllocating) {
    EXPECT_CONTAINS(refusalOf("a.npy", npyFile("<f4", "(4294967296, 4294967296)", "")), "limit of 2^56");
    EXPECT_CONTAINS(refusalOf("a.npy", npyFile("<f4", "(1000000000000,)", "")), "cut off");
    EXPECT_CONTAINS(refusalOf("a.pb", number(1, 1'000'000'000'000) + number(2, 6) + nested(5, "\1")),
                    "takes 4,000,000,000,000 bytes");
}

TEST_F(Limits, AZipThatInflatesHugely) {
    const std::string header = npyFile("|u1", "(4000000000,)", "");
    EXPECT_CONTAINS(refusalOf("a.npz", claiming("a.npy", header, header.size() + 4'000'000'000)),
                    "out of memory: 4,000,000,0");
    EXPECT_EQ(shell("ulimit -v 400000; cli info a.npz").code, 0);
    EXPECT_CONTAINS(refusalOf("a.npz", claiming("a.npy", npyFile("|u1", "(1,)", ""), 4'000'000'000)),
                    "more than its array takes");
    EXPECT_CONTAINS(refusalOf("a.keras", claiming("model.weights.h5", hdf5File(), 4'000'000'000)),
                    "out of memory: 4,000,000,000");
    const Members pickled{{"m/data.pkl", pickle(torchTensor(0, {6}, {1}))}};
    EXPECT_CONTAINS(refusalOf("a.pt", claiming("m/data/0", "", 4'000'000'000, pickled)),
                    "out of memory: 4,000,000,000");
}

TEST_F(Limits, APickleThatRefersToItselfOrUnfoldsWithoutEnd) {
    EXPECT_CONTAINS(refusalOf("a.pkl", pickle("]q\1h\1a")), "refers to itself");
    // Each pair holds the one before it twice: 2^60 paths to one array.
    EXPECT_CONTAINS(refusalOf("a.pkl", pickle(numPyArray() + repeated("2\x86", 60))), "64 times its size");
}

TEST_F(Limits, AConventionWhoseBlanksHaveTooManyReadings) {
    folder.write("a.safetensors", safetensorsFile({{"ab" + std::string(80, 'a'), "U8", {}, "a"}}));
    folder.write("c.json", R"({"rules": [{"other": "*", "reference": "{x})" + repeated("*a", 20) + "{x}b\"}]}");
    EXPECT_CONTAINS(refusal("audit a.safetensors a.safetensors --expect c.json"), "too many ways");
}

TEST_F(CliTest, AnAuditWithNoRoomForATemporaryFileGivesNoVerdict) {
    folder.write("a.npz",
                 samples::zipped({{"w.npy", npyFile("|u1", "(7000, 10000)", std::string(70'000'000, 1))}}, true));
    const Outcome outcome = shell("TMPDIR=absent cli audit a.npz a.npz");
    EXPECT_EQ(outcome.code, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_CONTAINS(outcome.err, "cannot make a temporary file");
}

TEST_F(CliTest, AWrongChecksumIsBlamedOnItsOwnFileAlone) {
    const std::string npy = npyFile("|u1", "(100000,)", std::string(100'000, 1));
    std::string archive = samples::zipped({{"w.npy", npy}}, false);
    ++archive[50'000];
    folder.write("bad.npz", archive);
    folder.write("good.npy", npy);
    for (const char* command : {"compare bad.npz good.npy", "compare good.npy bad.npz", "info bad.npz --stats"})
        EXPECT_TRUE(trouble(command).starts_with("layoutscope-cli: bad.npz: the member")) << trouble(command);
}

}  // namespace
}  // namespace layoutscope::samples
