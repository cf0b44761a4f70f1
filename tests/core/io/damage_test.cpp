// Files that would crash, hang or mislead a careless reader.

#include <algorithm>
#include <csignal>

#include "core/io/bytes.h"
#include "core/io/child_process.h"
#include "core/tensor/spill_buffer.h"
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
    SpillBuffer buffer(2, SpillBuffer::Writer::ForkedChild);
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

TEST_F(Damage, AnHdf5AxisLongerThanItsOwnLimitIsRefusedBeforeAnyRoomIsMade) {
    std::string file = hdf5File();
    // The chunked dataset, whose chunks that were never written would read as zeros.
    file.replace(file.rfind(u64(2) + u64(3) + u64(2) + u64(3)), 8, u64(4'000'000'000));
    EXPECT_CONTAINS(findTensor(open("a.h5", file), "packed").unsupported, "damaged");
}

TEST_F(Damage, AStoredMemberWithTwoSizesIsNotReadPastItsEnd) {
    std::string file = zipped({{"a.npy", npyFile("|u1", "(3,)", "ab")}});
    ++file[file.find("PK\1\2") + 24];
    EXPECT_CONTAINS(refusal("a.npz", file), "two different sizes");
}

std::string checksumOutcome(const StoredArray& array) {
    return errorOf([&] { array.storage->verifyChecksum(); });
}

TEST_F(Damage, AStoredMemberIsHeldToItsChecksumOnlyWhenAsked) {
    // Several megabytes, so that the checksum is joined from pieces.
    std::string data(2'500'001, 'a');
    data.back() = 'z';
    std::string file = zipped({{"w.npy", npyFile("|u1", "(2500001,)", data)}, {"v.npy", npyFile("|u1", "(1,)", "v")}});
    EXPECT_EQ(checksumOutcome(findTensor(open("good.npz", file), "w").load()), "no error");
    file[file.find("aaaz")] = 'b';
    const Listing listing = open("bad.npz", file);
    const Tensor viewed = readTensor(findTensor(listing, "w"), {.offset = "1"}).tensor;
    EXPECT_CONTAINS(checksumOutcome(viewed.stored()), "bad.npz: the member 'w.npy' is damaged");
    EXPECT_CONTAINS(checksumOutcome(viewed.stored()), "CRC");
    EXPECT_EQ(checksumOutcome(findTensor(listing, "v").load()), "no error");
}

TEST_F(Damage, PyTorchStoragesTheirCopiesAndThePickleAreTested) {
    std::string file = torchFile(stateDict());
    file.replace(file.find(floats({4, 5})), 8, floats({4, 6}));
    const StoredArray transposed = findTensor(open("a.pt", file), "t").load();
    EXPECT_CONTAINS(checksumOutcome(transposed), "CRC");
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(densified(transposed)); }), "CRC");
    file[file.find("epoch")] = 'E';
    EXPECT_CONTAINS(refusal("b.pt", file), "data.pkl' is damaged");
}

TEST_F(Damage, AChecksumOfZeroMeansNoneOnlyToPyTorch) {
    const auto withZeroChecksums = [](std::string file) {
        for (const auto& [header, crcAt] : {std::pair("PK\3\4", 14), {"PK\1\2", 16}}) {
            for (std::size_t at = file.find(header); at != std::string::npos; at = file.find(header, at + 1)) {
                file.replace(at + crcAt, 4, u32(0));
            }
        }
        return file;
    };
    for (const bool deflated : {false, true}) {
        const Listing listing = open(deflated ? "a.pt" : "b.pt", withZeroChecksums(torchFile(stateDict(), deflated)));
        EXPECT_EQ(checksumOutcome(findTensor(listing, "t").load()), "no error");
    }
    const Listing arrays = open("a.npz", withZeroChecksums(zipped({{"a.npy", npyFile("|u1", "(1,)", "a")}})));
    EXPECT_CONTAINS(checksumOutcome(arrays.tensors.at(0).load()), "CRC");
}

TEST_F(Damage, EveryTensorOfAKerasFileAnswersForItsChecksum) {
    std::string file = zipped({{"model.weights.h5", hdf5File()}});
    ++file[file.find("PK\1\2") + 16];
    const Listing listing = open("a.keras", file);
    ASSERT_GT(std::ranges::count(listing.tensors, "chunked", &TensorEntry::encoding), 0);
    for (const TensorEntry& entry : listing.tensors) {
        if (!entry.load) continue;
        EXPECT_CONTAINS(checksumOutcome(entry.load()), "'model.weights.h5' is damaged");
    }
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
