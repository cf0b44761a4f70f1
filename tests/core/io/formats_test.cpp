#include "core/io/quantisation.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/format_samples.h"

namespace layoutscope::samples {
namespace {

using namespace std::string_literals;
using Formats = ReadingTest;

TEST_F(Formats, NpyFollowsOrderAndByteOrder) {
    EXPECT_EQ(read("a", npyFile(">i2", "(2, 3)", "\0\1\0\2\0\3\0\4\0\5\1\0"s, true)), "int16 [2, 3] 1 3 5 2 4 256");
    EXPECT_EQ(read("a", npyFile("<f4", "()", floats({2.5}))), "float32 [] 2.5");
    EXPECT_EQ(read("a", npyFile("<f8", "(0, 3)", "")), "float64 [0, 3]");
    EXPECT_CONTAINS(refusal("a", npyFile("|O", "()", "")), "pickled Python objects");
}

TEST_F(Formats, NpyOfAnUnnamedTypeShowsItsGuessOrAsks) {
    const Listing wide = open("a", npyFile("<V2", "(1,)", "\xC0\x3F"));
    EXPECT_EQ(contents(wide), "bfloat16 [1] 1.5");
    EXPECT_CONTAINS(wide.tensors[0].note, "guess");
    const std::string narrow = npyFile("<V1", "(2,)", "\x0F\x02");
    EXPECT_CONTAINS(refusal("b", narrow), "does not say which");
    EXPECT_EQ(read("b", narrow, {.dtype = "int4"}), "int4 [2] -1 2");
}

TEST_F(Formats, NpzIsReadStoredOrDeflated) {
    for (const bool deflated : {false, true}) {
        const Listing listing = open(
            "a", zipped({{"x/é.npy", npyFile("|i1", "(2,)", "\1\xFF")}, {"c.npy", npyFile("<c8", "()", "12345678")}},
                        deflated));
        EXPECT_EQ(contents(listing, "x/é"), "int8 [2] 1 -1");
        EXPECT_CONTAINS(findTensor(listing, "c").unsupported, "complex");
    }
}

TEST_F(Formats, SafetensorsCountsNibblesAndChecksItsRanges) {
    const Listing listing =
        open("a", safetensorsFile({{"w", "F32", {1, 2}, floats({1, 2})}, {"q", "F4", {2}, "\xF2"}}));
    EXPECT_EQ(contents(listing, "w"), "float32 [1, 2] 1 2");
    EXPECT_EQ(contents(listing, "q"), "float4_e2m1fn [2] 1 -6");
    EXPECT_CONTAINS(refusal("b", safetensorsFile({{"w", "F32", {3}, floats({1, 2})}})), "takes 12 bytes, but it has 8");
    EXPECT_CONTAINS(refusal("b", counted(R"({"w":{"dtype":"U8","shape":[1],"data_offsets":[1,2]}})") + "ab"), "gap");
}

TEST_F(Formats, ShardsOpenThroughTheirIndexAndStayInItsFolder) {
    folder.write("m/1.safetensors", safetensorsFile({{"a", "U8", {1}, "\1"}}));
    folder.write("m/2.safetensors", safetensorsFile({{"b", "U8", {1}, "\2"}}));
    const Listing listing = open("m/index.json", R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
    EXPECT_EQ(contents(listing, "a"), "uint8 [1] 1");
    EXPECT_EQ(contents(listing, "b"), "uint8 [1] 2");
    EXPECT_CONTAINS(refusal("n/index.json", R"({"weight_map": {"a": "../m/1.safetensors"}})"), "outside");
    EXPECT_CONTAINS(refusal("n/index.json", R"({"weight_map": {"a": "3.safetensors"}})"), "3.safetensors is missing");
}

TEST_F(Formats, PyTorchFollowsStridesInBothForms) {
    for (const std::string& file : {torchFile(stateDict()), torchFile(stateDict(), true), legacyTorchFile()}) {
        const Listing listing = open("a", file);
        EXPECT_EQ(listing.tensors.size(), 2);
        EXPECT_EQ(contents(listing, "t"), "float32 [3, 2] 0 3 1 4 2 5");
        EXPECT_EQ(contents(listing, "list.0"), "float32 [3] 4 4 4");
    }
}

/// The int8 codes 1 to 6 as [2, 3], beside the floats 0 to 5.
std::string quantisedTorchFile(const std::string& scheme, const std::string& parameters) {
    const std::string codes =
        "(" + text("storage") + "ctorch\nQInt8Storage\n" + text("1") + text("cpu") + integer(6) + "tQ";
    const std::string quantiser = "(ctorch\n" + scheme + "\n" + parameters + "t";
    const std::string tensor = call("torch._utils", "_rebuild_qtensor",
                                    codes + integer(0) + tuple({2, 3}) + tuple({3, 1}) + quantiser + "\x89}");
    return zipped({{"m/data.pkl", pickle("}" + text("w") + tensor + "s")},
                   {"m/data/0", floats({0, 1, 2, 3, 4, 5})},
                   {"m/data/1", "\1\2\3\4\5\6"}});
}

TEST_F(Formats, AQuantisedPyTorchTensorHasOneScale) {
    const std::string quarter("G\x3F\xD0\0\0\0\0\0\0", 9);
    const Listing listing = open("a.pt", quantisedTorchFile("per_tensor_affine", quarter + integer(-3)));
    EXPECT_EQ(contents(listing), "int8 [2, 3] 1 2 3 4 5 6");
    const Quantisation recorded = listing.tensors.at(0).quantised->describe();
    EXPECT_EQ(contentsOf(Tensor(recorded.scales.words)), "float64 [1] 0.25");
    EXPECT_EQ(contentsOf(Tensor(recorded.zeros.value().words)), "float64 [1] -3");
    EXPECT_EQ(recorded.block, (Shape{2, 3}));
}

TEST_F(Formats, ScalesForEachChannelComeThroughAnIndexInAFolder) {
    folder.write("1.bin", quantisedTorchFile("per_channel_affine",
                                             torchTensor(3, {3}, {1}) + torchTensor(0, {3}, {1}) + integer(1)));
    folder.write("m.index.json", R"({"weight_map": {"w": "1.bin"}})");
    const Quantisation recorded = findTensor(openListing(folder.path()), "m.index.json/w").quantised->describe();
    EXPECT_EQ(contentsOf(Tensor(recorded.scales.words)), "float32 [3] 3 4 5");
    EXPECT_EQ(contentsOf(Tensor(recorded.zeros.value().words)), "float32 [3] 0 1 2");
    EXPECT_EQ(recorded.block, (Shape{2, 1}));
}

TEST_F(Formats, ScalesThatDoNotFitLeaveTheCodesReadable) {
    const std::string three = torchTensor(0, {3}, {1});
    const Listing listing = open("a.pt", quantisedTorchFile("per_channel_affine", three + three + integer(0)));
    EXPECT_EQ(contents(listing), "int8 [2, 3] 1 2 3 4 5 6");
    EXPECT_CONTAINS(errorOf([&] { listing.tensors.at(0).quantised->describe(); }), "the shape [3], for 2 channels");
}

TEST_F(Formats, PyTorchRefusesWhatIsNotPlainData) {
    const auto holding = [](const std::string& root) { return torchFile(pickle(root)); };
    EXPECT_CONTAINS(refusal("a", holding(torchTensor(1, {6}, {1}))), "bytes");
    EXPECT_CONTAINS(refusal("a", holding(call("models", "Net", torchTensor(0, {6}, {1})))), "models.Net");
}

TEST_F(Formats, APickleIsNeverRun) {
    const std::filesystem::path made = folder.path() / "made";
    EXPECT_CONTAINS(refusal("a.pkl", pickle(call("os", "mkdir", text(made)))), "no tensors");
    EXPECT_FALSE(std::filesystem::exists(made));
}

TEST_F(Formats, APicklesDamagedIntegerIsNotReadAsAnother) {
    EXPECT_CONTAINS(refusal("a.pkl", pickle("I12\n")), "no tensors");
    EXPECT_CONTAINS(refusal("b.pkl", pickle("I12x\n")), "not a decimal number");
}

TEST_F(Formats, AMegEngineStateDictIsAPickleOfArrays) {
    EXPECT_EQ(read("a.pkl", pickle("}" + text("fc.w") + numPyArray() + "s"), {.tensor = "fc.w"}),
              "int16 [2, 2] 1 3 2 4");
    EXPECT_CONTAINS(refusal("a.pkl", pickle(numPyArray({1, 2}))), "takes 4 bytes, but it has 8");
}

TEST_F(Formats, AMegEngineDumpIsNamedAfterItsVariable) {
    EXPECT_EQ(read("00003c", megEngineDump(), {.tensor = "conv1"}), "int8 [1, 2] 3 -4");
}

TEST_F(Formats, OnnxFindsInitializersConstantsAndExternalData) {
    folder.write("m/data", "\7\10\11");
    const Listing listing = open("m/model", onnxModel());
    EXPECT_EQ(contents(listing, "c"), "int64 [2] -1 5");
    EXPECT_EQ(contents(listing, "raw"), "float32 [2] 1 2");
    EXPECT_EQ(contents(listing, "half"), "float16 [2] 1 -2");
    EXPECT_EQ(contents(listing, "far"), "uint8 [2] 8 9");
    EXPECT_CONTAINS(findTensor(listing, "out").unsupported, "outside");
}

TEST_F(Formats, ABareTensorProtoIsToldApartByItsCount) {
    EXPECT_EQ(read("a.pb", number(1, 2) + number(2, 1) + nested(4, floats({1, 2}))), "float32 [2] 1 2");
    EXPECT_EQ(read("a.pb", number(1, 2) + number(2, 2) + nested(4, varint(300) + varint(-2))), "int32 [2] 300 -2");
    const std::string either = number(1, 1) + number(2, 13) + nested(9, bytesOf<double>({2}));
    EXPECT_CONTAINS(refusal("a.pb", either), "both as onnx and as caffe2");
    EXPECT_EQ(read("a.pb", either, {.format = "caffe2"}), "float64 [1] 2");
}

TEST_F(Formats, Caffe2ListsAndInitNets) {
    const Listing list = open("a.pb", caffe2List());
    EXPECT_EQ(contents(list, "w"), "float32 [2] 1 2");
    EXPECT_EQ(read("init.pb", caffe2InitNet(), {.tensor = "b"}), "float32 [2] 3 4");
    EXPECT_CONTAINS(refusal("predict.pb", nested(1, "net") + nested(2, nested(4, "Relu"))), "init net");
}

TEST_F(Formats, ParamsOfTvmAndMxNet) {
    EXPECT_EQ(read("a.params", tvmFile(), {.tensor = "p0"}), "int16 [1, 2] -3 4");
    EXPECT_EQ(read("a.params", mxNetFile(), {.tensor = "arg:w"}), "float32 [2] 1 2");
    EXPECT_EQ(read("a.params", mxNetFile(), {.tensor = "aux:s"}), "int8 [] -2");
}

TEST_F(Formats, GgufReversesDimsAndListsWhatItCannotDecode) {
    const Listing listing =
        open("a", ggufFile({{"i", "Q4_2", {32}, std::string(18, 'x')}, {"w", "F32", {1, 2}, floats({1, 2})}}));
    EXPECT_EQ(contents(listing, "w"), "float32 [1, 2] 1 2");
    EXPECT_EQ(findTensor(listing, "i").unsupported, "the ggml type 4 is unknown");
}

TEST_F(Formats, GgufBlocksDecodeToHandWorkedValues) {
    struct Case {
        std::string type;
        std::int64_t count;
        std::string block;
        std::int64_t index;
        double value;
    };
    const std::string half = "\0\x38"s;  // 0.5
    const std::string two = "\0\x40"s;
    const auto times = [](int count, int byte) { return std::string(count, static_cast<char>(byte)); };
    const std::vector<Case> cases{
        {"Q8_0", 32, half + times(32, -6), 31, -3},
        {"Q4_0", 32, half + times(16, 0xD1), 15, 0.5 * (1 - 8)},
        {"Q4_0", 32, half + times(16, 0xD1), 16, 0.5 * (13 - 8)},
        {"Q4_1", 32, half + two + times(16, 0xD1), 16, 0.5 * 13 + 2},
        {"Q5_0", 32, half + u32(1 << 17) + times(16, 0xD1), 17, 0.5 * (29 - 16)},
        {"Q5_1", 32, half + two + u32(1 << 17) + times(16, 0xD1), 18, 0.5 * 13 + 2},
        {"Q2_K", 256, times(16, 0x35) + times(64, 0xE4) + half + two, 64, 0.5 * 5 * 2 - 2 * 3},
        {"Q3_K", 256, times(32, 0x01) + times(64, 0xE4) + times(8, 0x53) + times(4, 0x02) + half, 32,
         0.5 * (35 - 32) * (1 - 4)},
        {"Q4_K", 256, half + two + times(4, 0x43) + times(4, 0x02) + times(4, 0x15) + times(128, 0xD1), 160,
         0.5 * 21 * 13 - 2 * 1},
        {"Q5_K", 256, half + two + times(4, 0x43) + times(8, 0x02) + times(32, 0x02) + times(128, 0xD1), 32,
         0.5 * 3 * 29 - 2 * 2},
        {"Q6_K", 256, times(128, 0xD1) + times(64, 0xE4) + times(16, -2) + half, 64, 0.5 * -2 * (13 + 32 - 32)}};
    for (const Case& each : cases) {
        const Listing listing = open("a", ggufFile({{"w", each.type, {each.count}, each.block}}));
        EXPECT_EQ(listing.tensors[0].encoding, each.type);
        EXPECT_EQ(valueOf(readTensor(listing.tensors[0]).tensor.bitsAt({each.index}), DType::Float32), each.value)
            << each.type;
    }
}

TEST_F(Formats, Hdf5AloneOrInsideKeras) {
    for (const std::string& file : {hdf5File(), kerasFile()}) {
        const Listing listing = open("a", file);
        EXPECT_EQ(contents(listing, "conv/kernel:0"), "float32 [2, 3] 1 2 3 4 5 6");
        EXPECT_EQ(contents(listing, "packed"), "int16 [2, 3] 1 2 3 4 5 6");
        EXPECT_EQ(findTensor(listing, "title").unsupported, "strings are not supported");
    }
}

TEST_F(Formats, ACannDumpHasInputsFirstAndRecordsTheLogicalShape) {
    const Listing listing = open("Conv2D.op1.2.7.1612439563338021", cannFile());
    EXPECT_EQ(contents(listing, "input.0"), "int8 [2] 5 6");
    EXPECT_EQ(findTensor(listing, "output.0").layout, "NC1HWC0");
    EXPECT_EQ(contents(listing, "output.0"), "float32 [1, 2, 1, 1] 7 8");
}

TEST_F(Formats, AMindSporeDumpAsksForTheLogicalShapeAndOffersTheLargest) {
    const std::string data = "\1\2" + std::string(30, '\0');
    for (const Listing& listing :
         {open("Default--conv_1--op3_output_0_shape_1_1_1_1_32_Int8_NC1HWC0.bin", data),
          open("Conv2D.a.b-op3.0.0.1623124369613540.output.0.NC1HWC0.npy", npyFile("|i1", "(1,1,1,1,32,)", data))}) {
        EXPECT_CONTAINS(errorOf([&] { contents(listing); }), "the largest that fits is [1, 32, 1, 1]");
        EXPECT_EQ(contents(listing, "", {.shape = "1,2,1,1"}), "int8 [1, 2, 1, 1] 1 2");
    }
    EXPECT_EQ(read("lr_output_0_shape_0_kNumberTypeFloat32_DefaultFormat.bin", floats({0.5})), "float32 [] 0.5");
    EXPECT_EQ(read("A.a.0.0.16.input.1.NC1HWC0.int8.npy", npyFile("|i1", "(1,2,1,1,)", data)), "int8 [1, 2, 1, 1] 1 2");
}

TEST_F(Formats, AMindSporeCheckpointJoinsPiecesAndTestsItsChecksum) {
    EXPECT_EQ(read("a.ckpt", checkpointPiece("\1") + checkpointPiece("\2\3")), "int8 [3] 1 2 3");
    EXPECT_CONTAINS(refusal("a.ckpt", checkpointPiece("\1\2\3") + "crc_num" + std::string(10, '\0')), "checksum");
}

TEST_F(Formats, ACutOffFileIsNamedAsSuchWhereverItEnds) {
    const Members files{
        {"a.npy", npyFile("<f4", "(2,)", floats({1, 2}))},
        {"a.npz", zipped({{"x.npy", npyFile("|i1", "(2,)", "ab")}})},
        {"a.safetensors", safetensorsFile({{"w", "F32", {2}, floats({1, 2})}})},
        {"a.gguf", ggufFile({{"w", "F32", {2}, floats({1, 2})}})},
        {"a.pt", legacyTorchFile()},
        {"a.h5", hdf5File()},
        {"a.onnx", number(1, 8) + nested(7, nested(5, number(1, 4) + number(2, 1) + nested(9, floats({1, 2, 3, 4}))))},
        {"tvm.params", tvmFile()},
        {"mx.params", mxNetFile()},
        {"Conv2D.op1.2.7.1612439563338021", cannFile()}};
    for (const auto& [name, bytes] : files) {
        for (std::size_t size = 16; size < bytes.size(); size += 1 + bytes.size() / 100) {
            EXPECT_CONTAINS(refusal(name, bytes.substr(0, size)), "cut off") << size;
        }
    }
}

}  // namespace
}  // namespace layoutscope::samples
