#include "tests/support/format_samples.h"

#include <fmt/core.h>
#include <hdf5.h>
#include <hdf5_hl.h>
#include <zip.h>

#include <algorithm>
#include <array>

namespace layoutscope::samples {

using namespace std::string_literals;

std::string floats(const std::vector<float>& values) {
    return bytesOf(values);
}

std::string varint(std::uint64_t value) {
    std::string bytes;
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    return bytes + static_cast<char>(value);
}

std::string number(int field, std::int64_t value) {
    return varint(field << 3) + varint(value);
}

std::string nested(int field, const std::string& bytes) {
    return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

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

std::string zipped(const Members& members, bool deflated) {
    const ScratchFolder folder;
    const int method = deflated ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
    zip_t* archive = zip_open((folder.path() / "made.zip").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, bytes] : members) {
        zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
        zip_set_file_compression(archive, zip_file_add(archive, name.c_str(), source, 0), method, 0);
    }
    zip_close(archive);
    return folder.read("made.zip");
}

std::string hdf5File() {
    const ScratchFolder folder;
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

std::string kerasFile() {
    return zipped({{"config.json", "{}"}, {"model.weights.h5", hdf5File()}});
}

std::string torchFile(const std::string& pickled, bool deflated) {
    return zipped({{"m/data.pkl", pickled}, {"m/data/0", floats({0, 1, 2, 3, 4, 5})}}, deflated);
}

std::string numPyArray(const Shape& shape) {
    const std::string dtype = call("numpy", "dtype", text("i2")) + "(" + integer(3) + text("<") + "tb";
    return call("numpy.core.multiarray", "_reconstruct", "N") + "(" + integer(1) + tuple(shape) + dtype + "\x88" + "B" +
           u32(8) + bytesOf<std::int16_t>({1, 2, 3, 4}) + "tb";
}

std::string megEngineDump() {
    const std::string title = "var={id:60, name:conv1, slot:0}";
    return u32(title.size()) + u32(2) + u32(7) + bytesOf<std::uint32_t>({1, 2, 0, 0, 0, 0, 0}) + title + "\3\xFC";
}

std::string onnxModel() {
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
    return number(1, 8) + nested(7, graph);
}

std::string caffe2List() {
    return nested(1, number(1, 2) + nested(3, floats({1, 2})) + nested(7, "w"));
}

std::string caffe2InitNet() {
    const std::string values =
        nested(1, "values") + varint(5 << 3 | 5) + floats({3}) + varint(5 << 3 | 5) + floats({4});
    const std::string fill = nested(2, "b") + nested(4, "GivenTensorFill") + nested(5, values) +
                             nested(5, nested(1, "shape") + number(6, 2));
    return nested(1, "net") + nested(2, fill);
}

std::string checkpointPiece(const std::string& data) {
    return nested(1, nested(1, "w") + nested(2, number(1, 3) + nested(2, "Int8") + nested(3, data)));
}

std::string object(const std::string& module, const std::string& name, const std::string& state) {
    return fmt::format("c{}\n{}\n)\x81{}b", module, name, state);
}

std::string dict(const Members& items) {
    std::string bytes = "}(";
    for (const auto& [key, value] : items) bytes += text(key) + value;
    return bytes + "u";
}

std::string distributedIndex(const Shape& shape, const std::vector<Shard>& shards) {
    const std::string module = "torch.distributed.checkpoint.metadata";
    const auto size = [](const Shape& extents) { return call("torch", "Size", tuple(extents)); };
    std::string chunks;
    std::string places;
    for (const Shard& shard : shards) {
        chunks += object(module, "ChunkStorageMetadata",
                         dict({{"offsets", size(shard.start)}, {"sizes", size(shard.shape)}}));
        places += object(module, "MetadataIndex", dict({{"fqn", text("w")}, {"offset", size(shard.start)}}));
        places += object("torch.distributed.checkpoint.filesystem", "_StorageInfo",
                         dict({{"relative_path", text(shard.file)},
                               {"offset", integer(shard.offsetBytes)},
                               {"length", integer(shard.sizeBytes)}}));
    }
    const std::string tensor = object(module, "TensorStorageMetadata",
                                      dict({{"properties", object(module, "TensorProperties", "(ctorch\nfloat32\nt")},
                                            {"size", size(shape)},
                                            {"chunks", "](" + chunks + "e"}}));
    return pickle(
        object(module, "Metadata",
               dict({{"state_dict_metadata", dict({{"w", tensor}})}, {"storage_data", "}(" + places + "u"}})));
}

std::string safetensorsShard(const Index& start, const Shape& shape, const std::vector<float>& values) {
    return counted(R"({"__metadata__":{"DCP_SHARDING_INFO":"{\"w\":{\"saved_offsets\":)" + shapeText(start) +
                   R"(}}"},"w":{"dtype":"F32","shape":)" + shapeText(shape) + R"(,"data_offsets":[0,)" +
                   std::to_string(4 * values.size()) + "]}}") +
           floats(values);
}

std::string dTensor(const Shape& whole, const std::string& placement) {
    const std::string type = "ctorch.distributed.tensor\nDTensor\n";
    const std::string placements = "(" + object("torch.distributed.tensor.placement_types", placement, "}") + "t";
    const std::string spec =
        object("torch.distributed.tensor._dtensor_spec", "DTensorSpec", dict({{"placements", placements}}));
    return call("torch._tensor", "_rebuild_from_type_v2",
                "ctorch._utils\n_rebuild_wrapper_subclass\n" + type + "(" + type + "ctorch\nfloat32\n" + tuple(whole) +
                    "t(N" + dict({{"_local_tensor", torchTensor(0, {2, 3}, {3, 1})}, {"_spec", spec}}) + "t");
}

std::string torchScriptFile() {
    const std::string layer = object("__torch__.torch.nn.modules.linear", "Linear",
                                     dict({{"weight", torchTensor(0, {2}, {1})}, {"training", "\x89"}}));
    const std::string list = call("torch.jit._pickle", "build_tensorlist", "](" + torchTensor(4, {2}, {1}) + "e");
    return zipped({{"m/data.pkl", pickle(object("__torch__", "Net", dict({{"fc", layer}, {"list", list}})))},
                   {"m/data/0", floats({0, 1, 2, 3, 4, 5})},
                   {"m/constants.pkl", pickle("(" + torchTensor(0, {2}, {1}) + "t")},
                   {"m/constants/0", floats({6, 7, 8, 9, 10, 11})}});
}

std::string bigEndianGguf(const std::vector<std::string>& vectors) {
    const auto big = [](std::string bytes) {
        std::ranges::reverse(bytes);
        return bytes;
    };
    const auto padded = [](const std::string& bytes) { return bytes + std::string(-bytes.size() % 32, '\0'); };
    std::string header = "GGUF" + big(u32(3)) + big(u64(vectors.size())) + u64(0);
    std::string data;
    for (std::size_t i = 0; i < vectors.size(); ++i) {
        header += big(u64(1)) + std::to_string(i) + big(u32(1)) + big(u64(vectors[i].size() / 2)) + big(u32(30)) +
                  big(u64(data.size()));
        data += padded(vectors[i]);
    }
    return padded(header) + data;
}

std::string onnxModelWithFunctions() {
    const auto scalar = [](float value) { return nested(5, number(2, 1) + nested(9, floats({value}))); };
    const auto constant = [](const std::string& name, const std::string& attribute) {
        return nested(7, nested(2, name) + nested(4, "Constant") + nested(5, attribute));
    };
    const std::string first = nested(1, "F") + constant("c", nested(1, "value") + scalar(1)) +
                              constant("given", nested(1, "value_float") + nested(21, "gain"));
    const std::string second = nested(1, "G") + constant("c", nested(1, "value") + scalar(2)) +
                               constant("own", nested(1, "value") + scalar(3));
    const std::string caller = nested(2, "y") + nested(4, "F") + nested(5, nested(1, "gain") + scalar(4));
    const std::string graph =
        nested(1, caller) + nested(5, number(1, 5) + number(2, 26) + nested(8, "int2") + nested(9, "\xE4\1")) +
        nested(5, number(1, 5) + number(2, 25) + nested(8, "uint2") + number(5, 0xE4) + number(5, 3));
    return number(1, 10) + nested(7, graph) + nested(25, first) + nested(25, second);
}

}  // namespace layoutscope::samples
