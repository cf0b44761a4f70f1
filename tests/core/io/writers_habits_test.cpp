// What the libraries that write each format really put in it.

#include <hdf5.h>

#include "core/io/formats/safetensors.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/format_samples.h"

namespace layoutscope {
namespace {

using namespace samples;
using namespace std::string_literals;
using WritersHabits = ReadingTest;

TEST_F(WritersHabits, TvmPacksTheHighNibbleFirstWhateverRoomItLeaves) {
    const auto file = [](std::int64_t count, const std::string& data) {
        return u64(0xF7E58D4F05049CB7) + u64(0) + u64(1) + counted("p") + u64(1) + u64(0xDD5E40F096B4A13F) + u64(0) +
               u64(1) + u32(1) + "\0\4\1\0"s + u64(count) + counted(data);
    };
    EXPECT_EQ(read("a", file(3, "\x1F\x70")), "int4 [3] 1 -1 7");
    EXPECT_EQ(read("b", file(3, "\x1F\x70\0"s)), "int4 [3] 1 -1 7");
    EXPECT_EQ(read("c", file(1, "\x30")), "int4 [1] 3");
}

TEST_F(WritersHabits, MegEngineMayPadEachRowOfNibblesToAByte) {
    const std::string header = u32(0) + u32(100004) + u32(7) + bytesOf<std::uint32_t>({2, 3, 0, 0, 0, 0, 0});
    EXPECT_EQ(read("padded", header + "\x21\x03\x54\x0F"), "int4 [2, 3] 1 2 3 4 5 -1");
    EXPECT_EQ(read("dense", header + "\x21\x43\xF5"), "int4 [2, 3] 1 2 3 4 5 -1");
}

TEST_F(WritersHabits, TheValuesTellTheOrderOfBFloat16InABigEndianGguf) {
    EXPECT_EQ(read("little", bigEndianGguf({"\x80\x3F\x20\xC0"})), "bfloat16 [2] 1 -2.5");
    EXPECT_EQ(read("big", bigEndianGguf({"\x3F\x80\xC0\x20"})), "bfloat16 [2] 1 -2.5");
    // 0.75 one way round, and 2.98 the other.
    const std::string either{'\x40', '\x3F'};
    EXPECT_CONTAINS(refusal("open", bigEndianGguf({either})), "do not tell");
    EXPECT_EQ(contents(open("led", bigEndianGguf({"\x80\x3F\x20\xC0", either})), "1"), "bfloat16 [1] 0.75");
    // 2^-125 and the like: tiny either way round, so they do not outvote the others.
    const Listing tiny = open("tiny", bigEndianGguf({"\x80\x3F", "\0\1\0\2\0\3"s}));
    EXPECT_EQ(contents(tiny, "0"), "bfloat16 [1] 1");
    EXPECT_EQ(findTensor(tiny, "1").load().bitsAt(0), 0x0100U);
    EXPECT_EQ(read("zero", bigEndianGguf({"\0\0"s})), "bfloat16 [1] 0");
}

std::string cannInput(int type, int format, const std::string& shape, const std::string& original,
                      const std::string& data) {
    const std::string input = number(1, type) + number(2, format) + nested(3, nested(1, shape)) +
                              number(5, std::ssize(data)) + nested(6, nested(1, original));
    return counted(nested(1, "2.0") + nested(4, input)) + data;
}

TEST_F(WritersHabits, ACannFiltersPaddingTellsNhwcFromHwcn) {
    const auto filter = [&](const std::vector<Index>& filled) {
        std::vector<float> device(9 * 16 * 16);
        for (const Index& at : filled) device[16 * at[0] + at[1]] = 1;
        return open("dump", cannInput(1, 4, "\11\1\20\20", "\3\3\3\20", floats(device))).tensors.at(0);
    };
    EXPECT_EQ(filter({{15, 2}}).logicalShape, (Shape{16, 3, 3, 3}));
    EXPECT_EQ(filter({{2, 15}}).logicalShape, (Shape{3, 16, 3, 3}));
    for (const std::vector<Index>& filled : {std::vector<Index>{{2, 2}}, std::vector<Index>{{15, 2}, {2, 15}}}) {
        const TensorEntry open = filter(filled);
        EXPECT_CONTAINS(open.note, "[3, 16, 3, 3] if it is NHWC, or [16, 3, 3, 3] if it is HWCN");
        EXPECT_CONTAINS(errorOf([&] { static_cast<void>(readTensor(open)); }), "logical shape");
    }
}

TEST_F(WritersHabits, CannHasNarrowIntegersAndFractalsOfAnyWidth) {
    EXPECT_EQ(read("a", cannInput(28, 2, "\3", "\3", "\xF1\7")), "int4 [3] 1 -1 7");
    EXPECT_EQ(read("b", cannInput(30, 2, "\4", "\4", "\xE4")), "int8 [4] 0 1 -2 -1");
    std::vector<float> device(2 * 16 * 2);
    device[0] = 1;
    device[1] = 2;
    device[32] = 3;
    EXPECT_EQ(read("c", cannInput(1, 52, "\2\1\20\2", "\1\3", floats(device))), "float32 [1, 3] 1 2 3");
}

TEST_F(WritersHabits, OnnxHasTwoBitTypesAndConstantsInFunctions) {
    const Listing listing = open("m.onnx", onnxModelWithFunctions());
    EXPECT_EQ(contents(listing, "int2"), "int8 [5] 0 1 -2 -1 1");
    EXPECT_EQ(contents(listing, "uint2"), "uint8 [5] 0 1 2 3 3");
    EXPECT_EQ(contents(listing, "F/c"), "float32 [] 1");
    EXPECT_EQ(contents(listing, "G/c"), "float32 [] 2");
    EXPECT_EQ(contents(listing, "own"), "float32 [] 3");
    EXPECT_EQ(contents(listing, "y.gain"), "float32 [] 4");
    EXPECT_EQ(listing.tensors.size(), 6U);
}

TEST_F(WritersHabits, Hdf5LinksGiveMoreNamesButStayInTheFile) {
    const std::filesystem::path other = folder.write("other.h5", hdf5File());
    const std::filesystem::path path = folder.write("a.h5", hdf5File());
    const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
    H5Lcreate_hard(file, "packed", file, "hard", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/conv", file, "soft", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/", file, "conv/up", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_external(other.c_str(), "/conv", file, "far", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/far/kernel:0", file, "via", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    const Listing listing = openListing(path);
    std::string names;
    for (const TensorEntry& entry : listing.tensors) names += entry.name + (entry.load ? " " : "! ");
    EXPECT_EQ(names, "conv/kernel:0 far! hard packed soft/kernel:0 title! via! ");
    EXPECT_EQ(contents(listing, "hard"), "int16 [2, 3] 1 2 3 4 5 6");
    EXPECT_EQ(contents(listing, "soft/kernel:0"), "float32 [2, 3] 1 2 3 4 5 6");
}

TEST_F(WritersHabits, Hdf5LinksThatUnfoldWithoutEndAreRefused) {
    const std::filesystem::path path = folder.write("a.h5", hdf5File());
    const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
    for (int level = 0; level < 40; ++level) {
        const hid_t group = H5Gcreate2(file, fmt::format("g{}", level).c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        const std::string next = level == 39 ? "/conv" : fmt::format("/g{}", level + 1);
        for (const char* name : {"left", "right"}) H5Lcreate_soft(next.c_str(), group, name, H5P_DEFAULT, H5P_DEFAULT);
        H5Gclose(group);
    }
    H5Fclose(file);
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(openListing(path)); }), "limit");
}

TEST_F(WritersHabits, SafetensorsTakesNibblesOnlyInPairsOnTheLastAxis) {
    const auto write = [](const Shape& shape) {
        return errorOf([&] { static_cast<void>(safetensorsHeader("w", DType::Float4E2M1Fn, Layout::plain(shape))); });
    };
    EXPECT_CONTAINS(write({2, 3}), "last axis");
    EXPECT_EQ(write({3, 2}), "no error");
}

TEST_F(WritersHabits, NamedTuplesAndNpuTensorsHoldOrdinaryTensors) {
    const std::string two = torchTensor(0, {1}, {1}) + torchTensor(1, {1}, {1});
    std::string npu = torchTensor(2, {2}, {1});
    const std::string function = "torch._utils\n_rebuild_tensor_v2";
    npu.replace(npu.find(function), function.size(), "torch_npu.utils.storage\n_rebuild_npu_tensor");
    npu.insert(npu.size() - 2, integer(29));
    const Listing listing =
        open("a.pt", torchFile(pickle(dict({{"pair", "c__main__\nPair\n(" + two + "t\x81"},
                                            {"top", call("torch.return_types", "topk", "(" + two + "t}")},
                                            {"npu", npu}}))));
    EXPECT_EQ(listing.tensors.size(), 5U);
    EXPECT_EQ(contents(listing, "pair.1"), "float32 [1] 1");
    EXPECT_EQ(contents(listing, "top.0"), "float32 [1] 0");
    EXPECT_EQ(contents(listing, "npu"), "float32 [2] 2 3");
}

TEST_F(WritersHabits, ADTensorGivesItsLocalTensorAndSaysIfThatIsNotAll) {
    const auto noteOf = [&](const Shape& whole, const std::string& placement) {
        const Listing listing = open("a.pt", torchFile(pickle(dTensor(whole, placement))));
        EXPECT_EQ(contents(listing), "float32 [2, 3] 0 1 2 3 4 5");
        return listing.tensors.at(0).note;
    };
    EXPECT_EQ(noteOf({2, 3}, "Replicate"), "");
    EXPECT_EQ(noteOf({4, 3}, "Shard"), "one rank's shard of a DTensor [4, 3]");
    EXPECT_CONTAINS(noteOf({2, 3}, "Partial"), "yet to be reduced");
}

TEST_F(WritersHabits, TorchScriptGivesItsAttributesAndConstants) {
    const Listing listing = open("a.pt", torchScriptFile());
    EXPECT_EQ(listing.tensors.size(), 3U);
    EXPECT_EQ(contents(listing, "fc.weight"), "float32 [2] 0 1");
    EXPECT_EQ(contents(listing, "list.0"), "float32 [2] 4 5");
    EXPECT_EQ(contents(listing, "CONSTANTS.c0"), "float32 [2] 6 7");
}

}  // namespace
}  // namespace layoutscope
