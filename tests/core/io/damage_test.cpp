// Files that would crash, hang or mislead a careless reader.

#include <csignal>

#include "core/io/child_process.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/format_samples.h"

namespace layoutscope::samples {
namespace {

using namespace std::string_literals;
using Damage = ReadingTest;

TEST(ChildProcess, HandsBackALongReplyAnErrorAndMemory) {
    EXPECT_EQ(runInChildProcess([] { return std::string(1'000'000, 'x'); }), std::string(1'000'000, 'x'));
    EXPECT_EQ(errorOf([] { static_cast<void>(runInChildProcess([]() -> std::string { throw Error("why"); })); }),
              "why");
    ChildBuffer buffer(2);
    const auto fill = [&] {
        buffer.writable()[1] = std::byte{7};
        return std::string();
    };
    EXPECT_EQ(runInChildProcess(fill), "");
    EXPECT_EQ(buffer.bytes()[0], std::byte{0});
    EXPECT_EQ(buffer.bytes()[1], std::byte{7});
}

TEST(ChildProcess, ACrashOrAnEndlessLoopStaysInIt) {
    EXPECT_EQ(runInChildProcess([] { return std::to_string(raise(SIGSEGV)); }), std::nullopt);
    const auto spin = []() -> std::string {
        limitChildTo(1);
        for (;;) raise(SIGURG);
    };
    EXPECT_EQ(runInChildProcess(spin), std::nullopt);
}

TEST_F(Damage, AnHdf5DatasetThatIsLargerThanItsBytesIsNotReadPastThem) {
    std::string file = hdf5File();
    // The extents and the largest extents of the first dataset, which is followed by another's data.
    file.replace(file.find(u64(2) + u64(3) + u64(2) + u64(3)), 32, u64(3) + u64(3) + u64(3) + u64(3));
    EXPECT_CONTAINS(findTensor(open("a.h5", file), "conv/kernel:0").unsupported, "damaged");
}

TEST_F(Damage, AStoredMemberWithTwoSizesIsNotReadPastItsEnd) {
    std::string file = zipped({{"a.npy", npyFile("|u1", "(3,)", "ab")}});
    ++file[file.find("PK\1\2") + 24];
    EXPECT_CONTAINS(refusal("a.npz", file), "two different sizes");
}

TEST_F(Damage, AnNpzHeaderMayPass64Kilobytes) {
    const std::string dict = "{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}" + std::string(70000, ' ');
    EXPECT_EQ(read("a.npz", zipped({{"a.npy", "\x93NUMPY\2\0"s + u32(dict.size()) + dict + "\7"}}, true)),
              "uint8 [1] 7");
}

TEST_F(Damage, APickleThatRefersToItselfListsItsTensorsOnce) {
    const Listing listing = open("a.pkl", pickle("}q\1(" + text("w") + numPyArray() + text("self") + "h\1u"));
    EXPECT_EQ(contents(listing), "int16 [2, 2] 1 3 2 4");
    EXPECT_CONTAINS(listing.notes.at(0), "refers to itself at 'self'");
}

TEST_F(Damage, ObjectsThatShareALongListAreNotEachSearchedToItsEnd) {
    std::string objects;
    for (int i = 0; i < 5000; ++i) objects += "h\1h\2R";
    const std::string shared = "cm\nC\nq\1(" + std::string(5000, 'N') + "tq\2";
    EXPECT_CONTAINS(refusal("a.pkl", pickle(shared + "(" + objects + "l")), "64 times its size");
}

TEST_F(Damage, AnOnnxConstantHasOneValue) {
    const std::string value = nested(5, nested(1, "value_int") + number(3, 7));
    const auto model = [](const std::string& values) {
        return number(1, 8) + nested(7, nested(1, nested(2, "c") + nested(4, "Constant") + values));
    };
    EXPECT_EQ(read("a.onnx", model(value)), "int64 [] 7");
    EXPECT_CONTAINS(refusal("a.onnx", model(value + value)), "'c' has two values");
}

TEST_F(Damage, ALineOfAMillionBracketsIsScannedOnce) {
    EXPECT_CONTAINS(refusal("a.txt", "a " + std::string(1'000'000, '(') + "x"), "no row of numbers");
}

}  // namespace
}  // namespace layoutscope::samples
