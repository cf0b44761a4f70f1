#include "tests/fuzz/seeds.h"
#include "tests/support/format_samples.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::fuzz {

using namespace samples;

namespace {

std::string torchShard() {
    return torchFile(pickle(torchTensor(0, {2, 3}, {1, 2})));
}

std::string ggufPart(std::uint32_t place) {
    return ggufFile({{std::to_string(place), "F32", {1}, floats({1})}},
                    {{"split.no", place}, {"split.count", 2}, {"split.tensors.count", 2}});
}

}  // namespace

std::vector<Seed> checkpointSeeds() {
    const std::string array = npyFile(">i2", "(2, 3)", "abcdefghijkl", true);
    const std::string blocked = npyFile("|i1", "(1,1,1,1,32,)", std::string(32, '\1'));
    std::vector<Seed> all{
        {"npy", array},
        {"npy", npyFile("<V2", "()", "ab")},
        {"npz", zipped({{"a.npy", array}, {"b.npy", blocked}})},
        {"npz", zipped({{"a.npy", array}}, true)},
        {"safetensors", safetensorsFile({{"w", "F32", {1, 2}, floats({1, 2})}, {"q", "F4", {2}, "a"}})},
        {"safetensors", counted(R"({"w":{"dtype":"U8","shape":[1,1,1,1,4],"data_offsets":[0,4]},"__metadata__":)"
                                R"({"layoutscope.layout":"NCHW4","layoutscope.logical_shape":"1,3,1,1"}})") +
                            "abcd"},
        {"shards", R"({"metadata": {}, "weight_map": {"a": "1.safetensors", "t": "2.bin", "list.0": "2.bin"}})"},
        {"pytorch", torchFile(stateDict())},
        {"pytorch", torchFile(pickle(call("torch._utils", "_rebuild_parameter", torchTensor(1, {2}, {2}))), true)},
        {"pytorch", legacyTorchFile()},
        {"pytorch", torchScriptFile()},
        {"pytorch", torchFile(pickle(dTensor({4, 3}, "Shard")))},
        {"pytorch", distributedIndex({4, 3}, {{{0, 0}, {2, 3}, "__0_0.distcp", 0, torchShard().size()},
                                              {{2, 0}, {2, 3}, "__1_0.distcp", 0, 24}})},
        {"safetensors", safetensorsShard({0}, {2}, {1, 2}), "shard-00001-model-00001-of-00001.safetensors"},
        {"shards", R"({"weight_map": {"/conv": ["m_00000.weights.h5"]}})"},
        {"gguf", ggufPart(0), "m-00001-of-00002.gguf"},
        {"gguf", bigEndianGguf({"\x80\x3F\x20\xC0"})},
        {"onnx", onnxModelWithFunctions(), "model.onnx"},
        {"pickle", pickle("}q\1(" + text("w") + numPyArray() + "q\2" + text("tied") + "h\2" + text("self") + "h\1u")},
        {"pickle", pickle(call("megengine.tensor", "Parameter", numPyArray({4})))},
        {"keras", kerasFile()},
        {"hdf5", hdf5File()},
        {"tvm", tvmFile()},
        {"mxnet", mxNetFile()},
        {"megengine", megEngineDump(), "00003c"},
        {"cann", cannFile(), "Conv2D.op1.2.7.1612439563338021"},
        {"onnx", onnxModel(), "model.onnx"},
        {"onnx", quantisedOnnxModel(), "model.onnx"},
        {"tflite", tfliteModel()},
        {"onnx", number(1, 2) + number(2, 1) + nested(4, floats({1, 2})), "tensor.pb"},
        {"caffe2", caffe2List(), "list.pb"},
        {"caffe2", caffe2InitNet(), "init.pb"},
        {"ckpt", checkpointPiece("\1") + checkpointPiece("\2\3"), "model.ckpt"},
        {"mindspore", std::string(32, '\1'), "conv--op3_output_0_shape_1_1_1_1_32_Int8_NC1HWC0.bin"},
        {"mindspore", blocked, "Conv2D.a-op3.0.0.1623124369613540.output.0.NC1HWC0.int8.npy"}};
    for (const char* type : {"F16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"}) {
        all.push_back({"gguf", ggufFile({{"w", type, {1, 256}, std::string(512, '\x21')}}, {{"heads", 4}})});
    }
    return all;
}

void writeCheckpointCompanions(const ScratchFolder& folder) {
    folder.write("1.safetensors", safetensorsFile({{"a", "U8", {1}, "\1"}}));
    folder.write("2.bin", legacyTorchFile());
    folder.write("__0_0.distcp", torchShard());
    folder.write("__1_0.distcp", safetensorsShard({2, 0}, {2, 3}, {6, 7, 8, 9, 10, 11}));
    folder.write("shard-00001-model-00001-of-00001.safetensors", safetensorsShard({0}, {2}, {1, 2}));
    folder.write("shard-00002-model-00001-of-00001.safetensors", safetensorsShard({2}, {1}, {3}));
    folder.write("m_00000.weights.h5", hdf5File());
    folder.write("m-00001-of-00002.gguf", ggufPart(0));
    folder.write("m-00002-of-00002.gguf", ggufPart(1));
    folder.write("data", "\7\10\11");
}

}  // namespace layoutscope::fuzz
