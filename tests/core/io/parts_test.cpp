// A checkpoint that is spread over several files opens as a whole from any of them.

#include "core/io/formats/joined_tensor.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/format_samples.h"

namespace layoutscope {
namespace {

namespace fs = std::filesystem;
using namespace samples;

class Parts : public ReadingTest {
protected:
    [[nodiscard]] Listing at(const std::string& name) const { return openListing(folder.path() / name); }

    [[nodiscard]] std::string namesAt(const std::string& name) const {
        std::string text;
        for (const TensorEntry& entry : at(name).tensors) text += entry.name + (entry.load ? " " : "! ");
        return text;
    }

    [[nodiscard]] std::string errorAt(const std::string& name) const {
        return errorOf([&] { static_cast<void>(contents(at(name))); });
    }

    /// [2, 4]: the first three columns, saved column by column, and then the last. They share the first of two files.
    void writeDistributed() const {
        const std::string left = torchFile(pickle(torchTensor(0, {2, 3}, {1, 2})));
        const std::string top = torchFile(pickle(torchTensor(5, {1, 1}, {1, 1})));
        folder.write("c/__0_0.distcp", left + top);
        folder.write("c/__1_0.distcp", safetensorsShard({1, 3}, {1, 1}, {9}));
        folder.write("c/.metadata",
                     distributedIndex({2, 4}, {{{1, 3}, {1, 1}, "__1_0.distcp", 0, 4},
                                               {{0, 0}, {2, 3}, "__0_0.distcp", 0, left.size()},
                                               {{0, 3}, {1, 1}, "__0_0.distcp", left.size(), top.size()}}));
    }

    void writeGgufPart(std::uint32_t place, std::uint32_t tensorCount = 2) const {
        folder.write(
            fmt::format("g/m-0000{}-of-00002.gguf", place + 1),
            ggufFile(
                {{place == 0 ? "a" : "b", "F32", {1}, floats({place == 0 ? 1.F : 2.F})}},
                {{"split.no", place}, {"split.count", 2}, {"split.tensors.count", tensorCount}, {"heads", 4 + place}}));
    }
};

TEST_F(Parts, ADistributedCheckpointOpensFromItsFolderOrAnyFile) {
    writeDistributed();
    for (const char* name : {"c", "c/", "c/.metadata", "c/__0_0.distcp", "c/__1_0.distcp"}) {
        EXPECT_EQ(namesAt(name), "w ") << name;
        EXPECT_EQ(contents(at(name)), "float32 [2, 4] 0 2 4 5 1 3 5 9") << name;
        EXPECT_EQ(at(name).files.size(), 3U) << name;
    }
    EXPECT_EQ(namesAt(""), "c/w ");
}

TEST_F(Parts, AMissingOrShortPartOfADistributedCheckpointIsNamed) {
    writeDistributed();
    folder.write("c/__1_0.distcp", "ab");
    EXPECT_CONTAINS(errorAt("c/__0_0.distcp"), "__1_0.distcp: it is cut off");
    fs::remove(folder.path() / "c/__1_0.distcp");
    EXPECT_CONTAINS(errorAt("c/__0_0.distcp"), "its part __1_0.distcp is missing");
    EXPECT_EQ(namesAt("c"), ".metadata! ");
    fs::remove(folder.path() / "c/.metadata");
    EXPECT_CONTAINS(errorAt("c/__0_0.distcp"), "its part .metadata is missing");
    EXPECT_CONTAINS(refusal("renamed.pt", folder.read("c/__0_0.distcp")), "several torch.save archives");
}

TEST_F(Parts, ADistributedCheckpointStaysInItsFolder) {
    folder.write("x.distcp", safetensorsShard({0}, {1}, {9}));
    EXPECT_CONTAINS(refusal("c/.metadata", distributedIndex({1}, {{{0}, {1}, "../x.distcp", 0, 4}})), "leads outside");
}

TEST_F(Parts, RanksThatSavedAloneArePutTogether) {
    for (const int rank : {0, 1}) {
        const std::string data = fmt::format("__{}_0.distcp", rank);
        folder.write(data, safetensorsShard({rank}, {1}, {rank == 0 ? 7.F : 8.F}));
        folder.write(fmt::format("__{}.metadata", rank), distributedIndex({2}, {{{rank}, {1}, data, 0, 4}}));
    }
    for (const char* name : {"", "__1.metadata", "__0_0.distcp"}) EXPECT_EQ(contents(at(name)), "float32 [2] 7 8");
    fs::remove(folder.path() / "__1.metadata");
    EXPECT_CONTAINS(errorAt("__0.metadata"), "__1.metadata is missing");
}

TEST_F(Parts, BareSafetensorsShardsArePutTogether) {
    const auto name = [](int rank) { return fmt::format("shard-0000{}-model-00001-of-00001.safetensors", rank); };
    folder.write(name(1), safetensorsShard({0, 0}, {2, 2}, {1, 2, 4, 5}));
    folder.write(name(2), safetensorsShard({0, 2}, {2, 1}, {3, 6}));
    EXPECT_EQ(contents(at(name(2))), "float32 [2, 3] 1 2 3 4 5 6");
    EXPECT_EQ(namesAt(""), "w ");
    fs::remove(folder.path() / name(1));
    EXPECT_CONTAINS(errorAt(name(2)), "no shard holds its element [0, 0]");
}

TEST_F(Parts, ASplitGgufOpensFromAnyPartAndOnceInAFolder) {
    writeGgufPart(0);
    writeGgufPart(1);
    for (const char* name : {"g/m-00001-of-00002.gguf", "g/m-00002-of-00002.gguf"}) {
        EXPECT_EQ(namesAt(name), "a b ");
        EXPECT_EQ(contents(at(name), "b"), "float32 [1] 2");
        EXPECT_EQ(at(name).metadata.at("heads"), 4);
    }
    EXPECT_EQ(namesAt("g"), "m-00001-of-00002.gguf/a m-00001-of-00002.gguf/b ");
    EXPECT_CONTAINS(open("one.gguf", folder.read("g/m-00002-of-00002.gguf")).notes.at(0), "one of 2 parts");
    writeGgufPart(1, 3);
    EXPECT_CONTAINS(errorAt("g/m-00001-of-00002.gguf"), "different models");
    fs::remove(folder.path() / "g/m-00001-of-00002.gguf");
    EXPECT_CONTAINS(errorAt("g/m-00002-of-00002.gguf"), "m-00001-of-00002.gguf is missing");
    EXPECT_EQ(namesAt("g"), "m-00002-of-00002.gguf! ");
}

TEST_F(Parts, ASplitGgufIsReadAsItIsPaddedWhateverAlignmentItRecords) {
    writeGgufPart(1);
    folder.write(
        "g/m-00001-of-00002.gguf",
        ggufFile({{"a", "F32", {8}, floats({1, 2, 3, 4, 5, 6, 7, 8})}},
                 {{"split.no", 0}, {"split.count", 2}, {"split.tensors.count", 2}, {"general.alignment", 1024}}));
    const Listing listing = at("g/m-00002-of-00002.gguf");
    EXPECT_EQ(contents(listing, "a"), "float32 [8] 1 2 3 4 5 6 7 8");
    EXPECT_CONTAINS(listing.notes.at(0), "records an alignment of 1024, but is padded to 32");
}

TEST_F(Parts, KerasShardsOpenFromTheirIndexOrAnyShard) {
    folder.write("m_00000.weights.h5", hdf5File());
    folder.write("m_00001.weights.h5", hdf5File());
    folder.write("m_00007.weights.h5", hdf5File());
    folder.write("m.weights.json", R"({"weight_map": {"/conv": ["m_00000.weights.h5", "m_00001.weights.h5"]}})");
    for (const char* name : {"m.weights.json", "m_00001.weights.h5"}) {
        EXPECT_EQ(at(name).tensors.size(), 6U);
        EXPECT_EQ(contents(at(name), "conv/kernel:0"), "float32 [2, 3] 1 2 3 4 5 6");
    }
    EXPECT_EQ(at("m_00007.weights.h5").tensors.size(), 3U);
    EXPECT_CONTAINS(at("m_00007.weights.h5").notes.at(0), "no m.weights.json beside it lists it");
    EXPECT_EQ(at("").tensors.size(), 9U);
    fs::remove(folder.path() / "m_00000.weights.h5");
    EXPECT_CONTAINS(errorAt("m_00001.weights.h5"), "m_00000.weights.h5 is missing");
}

TEST_F(Parts, AHuggingFaceCacheIsFollowedIntoItsSharedBlobsAndNoFurther) {
    const auto link = [&](const std::string& name, const std::string& target) {
        fs::create_directories((folder.path() / name).parent_path());
        fs::create_symlink(target, folder.path() / name);
    };
    const std::string snapshot = "hub/models--a--b/snapshots/1/";
    const std::string shard = safetensorsFile({{"w", "U8", {1}, "\7"}});
    folder.write("hub/blobs/.huggingface-shared-blobs", "1");
    folder.write("hub/blobs/aa/aa1", shard);
    folder.write("hub/models--a--b/blobs/2", R"({"weight_map": {"w": "1.safetensors"}})");
    link("hub/models--a--b/blobs/1", "../../blobs/aa/aa1");
    link(snapshot + "1.safetensors", "../../blobs/1");
    link(snapshot + "m.index.json", "../../blobs/2");
    EXPECT_EQ(contents(at(snapshot + "m.index.json")), "uint8 [1] 7");
    EXPECT_EQ(namesAt("hub"), "models--a--b/snapshots/1/m.index.json/w ");

    folder.write("hub/blobs/bb/bb1", onnxModel());
    folder.write("hub/blobs/cc/cc1", "\7\10\11");
    link(snapshot + "onnx/m.onnx", "../../../../blobs/bb/bb1");
    link(snapshot + "onnx/data", "../../../../blobs/cc/cc1");
    EXPECT_EQ(contents(at(snapshot + "onnx/m.onnx"), "far"), "uint8 [2] 8 9");

    link(snapshot + "out.safetensors", folder.write("hub/private", shard));
    for (const std::string path : {"out.safetensors", "../../blobs/1"}) {
        EXPECT_CONTAINS(refusal(snapshot + "x.index.json", R"({"weight_map": {"w": ")" + path + "\"}}"),
                        "leads outside");
    }
}

/// A piece of a tensor whose elements are their own row-major positions, plus `shift`.
TensorPiece pieceOf(const Shape& whole, const Index& start, const Shape& shape, int shift = 0) {
    std::vector<std::int16_t> values;
    for (std::int64_t i = 0; i < elementCount(shape); ++i) {
        Index at = unflatten(shape, i);
        for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] += start[axis];
        values.push_back(static_cast<std::int16_t>(flatten(whole, at) + shift));
    }
    StoredArray array{
        .storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Int16, .shape = shape};
    return {start, shape, [array] { return array; }};
}

TEST(JoinedTensor, UnevenPiecesOnAnyAxesAreFetchedAsTheyAreRead) {
    const Shape whole{3, 5, 4};
    const StoredArray array = joinedEntry("w", DType::Int16, whole,
                                          {pieceOf(whole, {2, 0, 0}, {1, 5, 4}), pieceOf(whole, {0, 0, 0}, {2, 2, 4}),
                                           pieceOf(whole, {0, 2, 0}, {2, 3, 1}), pieceOf(whole, {0, 2, 1}, {2, 3, 3}),
                                           pieceOf(whole, {3, 0, 0}, {0, 5, 4})})
                                  .load();
    ASSERT_NE(array.storage->computed(), nullptr);
    std::vector<std::int16_t> expected;
    for (std::int16_t i = 0; i < 60; ++i) {
        EXPECT_EQ(array.bitsAt(i), static_cast<std::uint64_t>(i));
        expected.push_back(i);
    }
    EXPECT_EQ(viewOf(array.storage->bytes()), bytesOf(expected));
}

TEST(JoinedTensor, GapsOverlapsAndUnequalReplicasAreNotReadAsValues) {
    const auto of = [](std::vector<TensorPiece> pieces) {
        return joinedEntry("w", DType::Int16, {4}, std::move(pieces));
    };
    EXPECT_CONTAINS(of({pieceOf({4}, {0}, {3})}).unsupported, "no shard holds its element [3]");
    EXPECT_CONTAINS(of({pieceOf({4}, {0}, {3}), pieceOf({4}, {2}, {2})}).unsupported,
                    "two shards hold its element [2]");
    EXPECT_CONTAINS(of({pieceOf({9}, {1}, {4})}).unsupported, "does not lie inside");
    const auto verify = [&](int shift) {
        return errorOf(
            [&] { of({pieceOf({4}, {0}, {4}), pieceOf({4}, {0}, {4}, shift)}).load().storage->verifyChecksum(); });
    };
    EXPECT_EQ(verify(0), "no error");
    EXPECT_CONTAINS(verify(1), "their values differ");
}

TEST(JoinedTensor, PiecesThatMakeTooFineAGridAreRefused) {
    const Shape whole(8, 100);
    std::vector<TensorPiece> pieces;
    pieces.reserve(50);
    for (int i = 0; i < 50; ++i) pieces.push_back({Index(8, i), Shape(8, 1), {}});
    EXPECT_CONTAINS(joinedEntry("w", DType::Int16, whole, pieces).unsupported, "limit");
}

}  // namespace
}  // namespace layoutscope
