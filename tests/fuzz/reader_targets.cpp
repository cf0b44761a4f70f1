#include <set>

#include "core/io/input.h"
#include "core/io/names.h"
#include "core/io/reader.h"
#include "tests/fuzz/targets.h"
#include "tests/support/format_samples.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::fuzz {
namespace {

using namespace samples;

struct Sample {
    std::string_view format;
    std::string bytes;
    std::string fileName = "sample";
};

std::vector<Sample> allSamples() {
    const std::string array = npyFile(">i2", "(2, 3)", "abcdefghijkl", true);
    const std::string blocked = npyFile("|i1", "(1,1,1,1,32,)", std::string(32, '\1'));
    std::vector<Sample> all{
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
        {"mindspore", blocked, "Conv2D.a-op3.0.0.1623124369613540.output.0.NC1HWC0.int8.npy"},
        {"text", "Layer 3\na;b;c\n1,5;-2;3;\n4;5;60;\n"},
        {"text", ",0,1\r\n0,1.5,nan\r\n1,\"4\",True # last\r\n"},
        {"text", "out: tensor([[1.5, -2e3],\n [4, 5]], dtype=torch.float16, grad_fn=<Add>)"},
        {"text", "{[1, 2; 3, 4], [5, 6; 7, 8]};"},
        {"text",
         std::string(
             "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x33\x54\x30\xE2\x32\x24\x80\x01\xFA\x73\xA3\x6C\x24\x00\x00\x00",
             26),
         "rows.txt.gz"},
        {"raw", "\1\2\3\4"}};
    for (const char* type : {"F16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"}) {
        all.push_back({"gguf", ggufFile({{"w", type, {1, 256}, std::string(512, '\x21')}}, {{"heads", 4}})});
    }
    return all;
}

/// Where the input pretends to lie, beside the files that the samples name.
const std::filesystem::path& folder() {
    static const ScratchFolder scratch;
    static const std::filesystem::path path = [] {
        scratch.write("1.safetensors", safetensorsFile({{"a", "U8", {1}, "\1"}}));
        scratch.write("2.bin", legacyTorchFile());
        return scratch.write("data", "\7\10\11").parent_path();
    }();
    return path;
}

void readWhole(const TensorEntry& entry) {
    const StoredArray array = entry.load();
    require(array.shape == entry.shape && (!entry.dtype || array.dtype == *entry.dtype), "it loads as it was listed");
    const StoredArray dense = densified(array);
    for (std::int64_t at = 0; at < elementCount(array.shape); ++at) {
        require(array.bitsAt(at) == dense.bitsAt(at), "a dense copy has the same elements");
    }
    static_cast<void>(readTensor(entry));
}

/// The bytes are on the heap, because in a mapping a read past their end would not be seen.
void read(const std::string& fileName, std::string_view bytes, const std::string& format) {
    constexpr std::int64_t kMostElements = 1 << 12;
    constexpr std::size_t kMostTensors = 8;
    const SharedStorage storage = Buffer::copyOf(std::as_bytes(std::span(bytes)));
    const std::filesystem::path path = folder() / std::filesystem::path(fileName).filename();
    const Listing listing = listFile({path, storage, viewOf(storage->bytes())}, {.format = format});
    std::set<std::string_view> names;
    for (const TensorEntry& entry : listing.tensors) {
        require(names.insert(entry.name).second && validUtf8(entry.name) == entry.name, "names are distinct text");
        require(entry.unsupported.empty() == static_cast<bool>(entry.load), "a tensor loads, or says why not");
        if (!entry.load || names.size() > kMostTensors) continue;
        try {
            if (elementCount(entry.shape) <= kMostElements) readWhole(entry);
        } catch (const Error&) {
            continue;  // The other tensors may still be sound.
        }
    }
}

/// Where the file's name matters, it is the input's first line. An empty format is left to detection.
Target targetFor(const std::string& format) {
    const bool named = format.empty() || format == "mindspore";
    return {format.empty() ? "detection" : format,
            [=](std::string_view input) {
                const std::string fileName = named ? takeLine(input) : "sample";
                read(fileName, input, format);
            },
            [=] {
                std::vector<std::string> seeds;
                for (const Sample& sample : allSamples()) {
                    if (!format.empty() && sample.format != format) continue;
                    seeds.push_back(named ? sample.fileName + '\n' + sample.bytes : sample.bytes);
                }
                return seeds;
            }};
}

}  // namespace

std::vector<Target> readerTargets() {
    std::vector<Target> targets;
    // Raw bytes are what detection ends at, and have nothing to parse.
    for (const FileFormat& format : fileFormats()) {
        targets.push_back(targetFor(format.name == "raw" ? "" : std::string(format.name)));
    }
    return targets;
}

}  // namespace layoutscope::fuzz
