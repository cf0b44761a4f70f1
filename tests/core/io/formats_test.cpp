// One or two small files for each binary format, laid out by hand from the format's own description.

#include <hdf5.h>
#include <hdf5_hl.h>
#include <zip.h>

#include <array>

#include "tests/core/io/reading_fixture.h"

namespace layoutscope {
namespace {

using namespace std::string_literals;
using Members = std::vector<std::pair<std::string, std::string>>;

std::string floats(const std::vector<float>& values) {
    return bytesOf(values);
}

std::string varint(std::uint64_t value) {
    std::string bytes;
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    return bytes + static_cast<char>(value);
}

/// A protobuf field that holds an integer.
std::string number(int field, std::int64_t value) {
    return varint(field << 3) + varint(value);
}

/// A protobuf field that holds bytes or a message.
std::string nested(int field, const std::string& bytes) {
    return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

// Pieces of a pickle.

std::string text(const std::string& value) {
    return "X" + u32(value.size()) + value;
}

std::string integer(std::int64_t value) {
    return "J" + u32(value);
}

std::string tuple(const Shape& values) {
    std::string bytes = "(";
    for (const std::int64_t value : values) bytes += integer(value);
    return bytes + "t";
}

std::string call(const std::string& module, const std::string& name, const std::string& arguments) {
    return fmt::format("c{}\n{}\n({}tR", module, name, arguments);
}

std::string pickle(const std::string& root) {
    return "\x80\x02" + root + ".";
}

/// A view of the six floats in storage "0".
std::string torchTensor(int offset, const Shape& shape, const Shape& strides) {
    const std::string storage =
        "(" + text("storage") + "ctorch\nFloatStorage\n" + text("0") + text("cpu") + integer(6) + "tQ";
    return call("torch._utils", "_rebuild_tensor_v2",
                storage + integer(offset) + tuple(shape) + tuple(strides) + "\x89}");
}

std::string stateDict() {
    return pickle("}(" + text("t") + torchTensor(0, {3, 2}, {1, 3}) + text("list") + "](" + torchTensor(4, {3}, {0}) +
                  "e" + text("epoch") + integer(7) + "u");
}

std::string legacyTorchFile() {
    return pickle("\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19") + pickle(integer(1001)) + pickle("}") +
           stateDict() + pickle("]" + text("0") + "a") + u64(6) + floats({0, 1, 2, 3, 4, 5});
}

std::string tvmFile() {
    return u64(0xF7E58D4F05049CB7) + u64(0) + u64(1) + counted("p0") + u64(1) + u64(0xDD5E40F096B4A13F) + u64(0) +
           u32(1) + u32(0) + u32(2) + "\0\x10\1\0"s + u64(1) + u64(2) + counted(bytesOf<std::int16_t>({-3, 4}));
}

std::string mxNetFile() {
    const std::string oldest = u32(1) + u32(2) + u64(1) + u32(0) + floats({1, 2});
    const std::string scalar = u32(0xF993FACA) + u32(0) + u32(0) + u64(1) + u32(5) + "\xFE";
    return u64(0x112) + u64(0) + u64(2) + oldest + scalar + u64(2) + counted("arg:w") + counted("aux:s");
}

std::string cannFile() {
    const auto shape = [](int field, const std::string& extents) { return nested(field, nested(1, extents)); };
    std::vector<float> device(16);
    device[0] = 7;
    device[1] = 8;
    const std::string output =
        number(1, 1) + number(2, 3) + shape(3, "\1\1\1\1\20") + number(6, 64) + shape(7, "\1\2\1\1");
    const std::string input = number(1, 3) + number(2, 2) + shape(3, "\2") + number(5, 2);
    return counted(nested(1, "2.0") + nested(3, output) + nested(4, input)) + "\5\6" + floats(device);
}

class Formats : public ReadingTest {
protected:
    [[nodiscard]] std::string zipped(const Members& members, int method = ZIP_CM_STORE) const {
        zip_t* archive = zip_open((folder.path() / "made.zip").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
        for (const auto& [name, bytes] : members) {
            zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
            zip_set_file_compression(archive, zip_file_add(archive, name.c_str(), source, 0), method, 0);
        }
        zip_close(archive);
        return folder.read("made.zip");
    }

    [[nodiscard]] std::string hdf5File() const {
        const hid_t file = H5Fcreate((folder.path() / "made.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
        const std::array<hsize_t, 2> shape{2, 3};
        const std::array<hsize_t, 2> chunk{2, 2};
        const std::array<int, 6> values{1, 2, 3, 4, 5, 6};
        const hid_t space = H5Screate_simple(2, shape.data(), nullptr);
        const hid_t packed = H5Pcreate(H5P_DATASET_CREATE);
        H5Pset_chunk(packed, 2, chunk.data());
        H5Pset_deflate(packed, 4);
        const auto add = [&](const char* name, hid_t type, hid_t properties) {
            const hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
            H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
            H5Dclose(dataset);
        };
        H5Gclose(H5Gcreate2(file, "conv", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        add("conv/kernel:0", H5T_IEEE_F32BE, H5P_DEFAULT);
        add("packed", H5T_STD_I16LE, packed);
        H5LTmake_dataset_string(file, "title", "words");
        H5Pclose(packed);
        H5Sclose(space);
        H5Fclose(file);
        return folder.read("made.h5");
    }
};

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
    for (const int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
        const Listing listing = open(
            "a", zipped({{"x/é.npy", npyFile("|i1", "(2,)", "\1\xFF")}, {"c.npy", npyFile("<c8", "()", "12345678")}},
                        method));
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
    EXPECT_CONTAINS(refusal("n/index.json", R"({"weight_map": {"a": "3.safetensors"}})"), "3.safetensors: cannot open");
}

TEST_F(Formats, PyTorchFollowsStridesInBothForms) {
    const std::string zip = zipped({{"m/data.pkl", stateDict()}, {"m/data/0", floats({0, 1, 2, 3, 4, 5})}});
    for (const std::string& file : {zip, legacyTorchFile()}) {
        const Listing listing = open("a", file);
        EXPECT_EQ(listing.tensors.size(), 2);
        EXPECT_EQ(contents(listing, "t"), "float32 [3, 2] 0 3 1 4 2 5");
        EXPECT_EQ(contents(listing, "list.0"), "float32 [3] 4 4 4");
    }
}

TEST_F(Formats, PyTorchRefusesWhatIsNotPlainData) {
    const auto holding = [&](const std::string& root) {
        return zipped({{"m/data.pkl", pickle(root)}, {"m/data/0", floats({0, 1, 2, 3, 4, 5})}});
    };
    EXPECT_CONTAINS(refusal("a", holding(torchTensor(1, {6}, {1}))), "bytes");
    EXPECT_CONTAINS(refusal("a", holding(call("models", "Net", torchTensor(0, {6}, {1})))), "models.Net");
    EXPECT_CONTAINS(refusal("a", zipped({{"m/data.pkl", pickle("N")}, {"m/constants.pkl", pickle("N")}})),
                    "TorchScript");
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
    const std::string dtype = call("numpy", "dtype", text("i2")) + "(" + integer(3) + text("<") + "tb";
    const std::string array = call("numpy.core.multiarray", "_reconstruct", "N") + "(" + integer(1) + tuple({2, 2}) +
                              dtype + "\x88" + "B" + u32(8) + bytesOf<std::int16_t>({1, 2, 3, 4}) + "tb";
    EXPECT_EQ(read("a.pkl", pickle("}" + text("fc.w") + array + "s"), {.tensor = "fc.w"}), "int16 [2, 2] 1 3 2 4");
}

TEST_F(Formats, AMegEngineDumpIsNamedAfterItsVariable) {
    const std::string title = "var={id:60, name:conv1, slot:0}";
    const std::string file =
        u32(title.size()) + u32(2) + u32(7) + bytesOf<std::uint32_t>({1, 2, 0, 0, 0, 0, 0}) + title + "\3\xFC";
    EXPECT_EQ(read("00003c", file, {.tensor = "conv1"}), "int8 [1, 2] 3 -4");
}

TEST_F(Formats, OnnxFindsInitializersConstantsAndExternalData) {
    const auto tensor = [](const std::string& name, int type, const std::string& data) {
        return number(1, 2) + number(2, type) + nested(8, name) + data;
    };
    const auto external = [](const std::string& location) {
        return nested(13, nested(1, "location") + nested(2, location)) +
               nested(13, nested(1, "offset") + nested(2, "1")) + number(14, 1);
    };
    const std::string constant = nested(2, "c") + nested(4, "Constant") +
                                 nested(5, nested(1, "value") + nested(5, tensor("", 7, number(7, -1) + number(7, 5))));
    const std::string graph = nested(1, constant) + nested(5, tensor("raw", 1, nested(9, floats({1, 2})))) +
                              nested(5, tensor("half", 10, nested(5, varint(0x3C00) + varint(0xC000)))) +
                              nested(5, tensor("far", 2, external("data"))) +
                              nested(5, tensor("out", 2, external("../data")));
    folder.write("m/data", "\7\10\11");
    const Listing listing = open("m/model", number(1, 8) + nested(7, graph));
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
    const Listing list = open("a.pb", nested(1, number(1, 2) + nested(3, floats({1, 2})) + nested(7, "w")));
    EXPECT_EQ(contents(list, "w"), "float32 [2] 1 2");
    const std::string values =
        nested(1, "values") + varint(5 << 3 | 5) + floats({3}) + varint(5 << 3 | 5) + floats({4});
    const std::string fill = nested(2, "b") + nested(4, "GivenTensorFill") + nested(5, values) +
                             nested(5, nested(1, "shape") + number(6, 2));
    EXPECT_EQ(read("init.pb", nested(1, "net") + nested(2, fill), {.tensor = "b"}), "float32 [2] 3 4");
    EXPECT_CONTAINS(refusal("predict.pb", nested(1, "net") + nested(2, nested(4, "Relu"))), "init net");
}

TEST_F(Formats, ParamsOfTvmAndMxNet) {
    EXPECT_EQ(read("a.params", tvmFile(), {.tensor = "p0"}), "int16 [1, 2] -3 4");
    EXPECT_EQ(read("a.params", mxNetFile(), {.tensor = "arg:w"}), "float32 [2] 1 2");
    EXPECT_EQ(read("a.params", mxNetFile(), {.tensor = "aux:s"}), "int8 [] -2");
}

TEST_F(Formats, GgufReversesDimsAndListsWhatItCannotDecode) {
    const Listing listing =
        open("a", ggufFile({{"i", "IQ4_NL", {32}, std::string(18, 'x')}, {"w", "F32", {1, 2}, floats({1, 2})}}));
    EXPECT_EQ(contents(listing, "w"), "float32 [1, 2] 1 2");
    EXPECT_EQ(findTensor(listing, "i").unsupported, "IQ4_NL blocks cannot be decoded");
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
    for (const std::string& file : {hdf5File(), zipped({{"config.json", "{}"}, {"model.weights.h5", hdf5File()}})}) {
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
    const auto piece = [](const std::string& data) {
        return nested(1, nested(1, "w") + nested(2, number(1, 3) + nested(2, "Int8") + nested(3, data)));
    };
    EXPECT_EQ(read("a.ckpt", piece("\1") + piece("\2\3")), "int8 [3] 1 2 3");
    EXPECT_CONTAINS(refusal("a.ckpt", piece("\1\2\3") + "crc_num" + std::string(10, '\0')), "checksum");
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
}  // namespace layoutscope
