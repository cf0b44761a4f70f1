// What all formats share: detection, descriptions, folders, and writing.

#include <sys/resource.h>

#include "core/io/tensor_writer.h"
#include "tests/core/io/reading_fixture.h"

namespace layoutscope {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;
using Opening = ReadingTest;

TEST_F(Opening, FailedDownloadsAreNamed) {
    EXPECT_CONTAINS(refusal("m.pb", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n"),
                    "m.pb: it is a Git LFS pointer");
    EXPECT_CONTAINS(refusal("m.safetensors", "\n<!DOCTYPE html>\n<html>404</html>"), "HTML page");
    EXPECT_CONTAINS(refusal("m.npy", ""), "empty");
    EXPECT_CONTAINS(refusal("m.gguf", "\1\2\3"), "its name says GGUF");
}

TEST_F(Opening, ContentCountsAndNotTheExtension) {
    const std::string file = npyFile("|u1", "(1,)", "\7");
    EXPECT_EQ(read("a.safetensors", file), "uint8 [1] 7");
    EXPECT_EQ(open("a.npy", file, {.format = "raw"}).tensors[0].shape, Shape{std::ssize(file)});
    EXPECT_EQ(read("a.bin", "1 2", {.dtype = "uint8", .shape = "3"}), "uint8 [3] 49 32 50");
}

TEST_F(Opening, RawBytesTakeOffsetStridesAndByteOrder) {
    const std::string bytes = "\0\1\2\3\4\5\6\7"s;
    EXPECT_EQ(read("a", bytes, {.dtype = "uint8", .shape = "2,2", .offset = "0x1", .strides = "4,2"}),
              "uint8 [2, 2] 1 3 5 7");
    EXPECT_EQ(read("a", bytes, {.dtype = "uint16", .shape = "-1", .offset = "4", .byteOrder = "big"}),
              "uint16 [2] 1029 1543");
    EXPECT_EQ(read("a", "\x21\x0F", {.dtype = "int4", .shape = "3"}), "int4 [3] 1 2 -1");
    EXPECT_CONTAINS(refusal("a", bytes), "give their dtype");
    EXPECT_CONTAINS(refusal("a", bytes, {.dtype = "uint8", .shape = "2", .offset = "9"}), "past the end");
}

TEST_F(Opening, SpareBytesAreNeverDroppedSilently) {
    const std::string bytes(8, '\0');
    EXPECT_CONTAINS(refusal("a", bytes, {.dtype = "uint8", .shape = "2,2"}),
                    "4 are left over; [4, 2] or [2, 4] or a 2-byte dtype");
    const Input part = readTensor(open("a", bytes).tensors[0], {.dtype = "uint8", .shape = "2,2", .offset = "0"});
    EXPECT_CONTAINS(part.notes.at(0), "4 are left over");
    EXPECT_CONTAINS(open("b", npyFile("|u1", "(1,)", "abc")).notes.at(0), "2 bytes are left over");
}

TEST_F(Opening, SeveralTensorsNeedAName) {
    const std::string file = safetensorsFile({{"bias", "U8", {}, "a"}, {"weight", "U8", {}, "b"}});
    EXPECT_CONTAINS(refusal("a", file), "name one: bias, weight");
    EXPECT_CONTAINS(refusal("a", file, {.tensor = "wieght"}), "no tensor 'wieght'");
}

TEST_F(Opening, AFolderIsOneListingThatSurvivesABrokenFile) {
    folder.write("step10/x.npy", npyFile("|u1", "(1,)", "\1"));
    folder.write("step2/m.safetensors", safetensorsFile({{"enc.w", "U8", {1}, "\2"}}));
    folder.write("step2/short.npy", npyFile("|u1", "(9,)", "\1"));
    const Listing listing = openListing(folder.path());
    ASSERT_EQ(listing.tensors.size(), 3);
    EXPECT_EQ(nameScopes(listing.tensors[0].name), (Names{"step2", "m.safetensors", "enc", "w"}));
    EXPECT_CONTAINS(listing.tensors[1].unsupported, "cut off");
    EXPECT_EQ(contents(listing, "step10/x.npy"), "uint8 [1] 1");
    EXPECT_EQ(contents(listing, "step2/m.safetensors/enc.w"), "uint8 [1] 2");
}

TEST_F(Opening, ListingAHugeCheckpointTouchesOnlyItsHeader) {
    constexpr std::int64_t kBytes = 10'000'000'000;
    const std::string header =
        counted(fmt::format(R"({{"w":{{"dtype":"U8","shape":[{0}],"data_offsets":[0,{0}]}}}})", kBytes));
    const std::filesystem::path path = folder.write("huge.safetensors", header);
    std::filesystem::resize_file(path, header.size() + kBytes);
    const auto faults = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_minflt + usage.ru_majflt;
    };
    const long before = faults();
    EXPECT_EQ(openListing(path).tensors.at(0).shape, Shape{kBytes});
    EXPECT_LT(faults() - before, 2000);
}

TEST_F(Opening, AFileThatShrinksWhileOpenIsAnErrorAndNoCrash) {
    const Listing listing = open("a.npy", npyFile("|u1", "(100000,)", std::string(100000, '\1')));
    const Tensor tensor = readTensor(listing.tensors[0]).tensor;
    std::filesystem::resize_file(listing.path, 10);
    EXPECT_EQ(tensor.bitsAt({99999}), 0);
    EXPECT_CONTAINS(errorOf([&] { tensor.stored().storage->checkIntact(); }), "changed or cut short");
}

class Writing : public ReadingTest {
protected:
    void write(const std::string& name, DType dtype, const Layout& layout, const std::string& bytes) const {
        TensorWriter writer(folder.path() / name, "w", dtype, layout, {});
        writer.write(std::as_bytes(std::span(bytes)));
        writer.commit();
    }
};

TEST_F(Writing, NpyIsByteForByteWhatNumPyWrites) {
    write("a.npy", DType::Int16, Layout::plain({2}), "abcd");
    const std::string dict = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
    EXPECT_EQ(folder.read("a.npy"), "\x93NUMPY\1\0\x76\0"s + dict + std::string(117 - dict.size(), ' ') + "\nabcd");
}

TEST_F(Writing, SafetensorsHasAPaddedHeader) {
    write("a.safetensors", DType::BFloat16, Layout::plain({2}), "abcd");
    EXPECT_EQ(folder.read("a.safetensors"),
              counted(R"({"w":{"data_offsets":[0,4],"dtype":"BF16","shape":[2]}} )") + "abcd");
}

TEST_F(Writing, EveryDTypeComesBackFromNpy) {
    for (const DTypeInfo& info : kDTypes) {
        const std::string bytes(bytesFor(info.dtype, 3), '\1');
        write("a.npy", info.dtype, Layout::plain({3}), bytes);
        EXPECT_EQ(contents(openListing(folder.path() / "a.npy")),
                  read("a.bin", bytes, {.dtype = std::string(info.name), .shape = "3"}));
    }
}

TEST_F(Writing, TheNameOfAFormatThatIsNotWrittenIsRefused) {
    for (const std::string extension :
         {".npz", ".CSV", ".txt", ".pt", ".h5", ".onnx", ".gguf", ".gz", ".Png", ".json"}) {
        EXPECT_CONTAINS(errorOf([&] { write("a.npy" + extension, DType::Int8, Layout::plain({1}), "a"); }),
                        "not written as " + extension);
    }
    EXPECT_EQ(folder.fileNames(), Names{});
    for (const char* raw : {"a", "a.bin", "a.f16", "a.npz.raw"}) {
        write(raw, DType::Int8, Layout::plain({1}), "a");
        EXPECT_EQ(folder.read(raw), "a");
    }
}

TEST_F(Writing, AnUnfinishedOutputLeavesTheOldFile) {
    folder.write("a.bin", "old");
    EXPECT_CONTAINS(errorOf([&] { write("a.bin", DType::Int8, Layout::plain({4}), "ab"); }), "not kept");
    EXPECT_EQ(folder.read("a.bin"), "old");
    EXPECT_EQ(folder.fileNames(), Names{"a.bin"});
}

}  // namespace
}  // namespace layoutscope
