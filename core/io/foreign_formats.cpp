#include "core/io/foreign_formats.h"

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/bit_words.h"
#include "core/io/formats/protobuf.h"
#include "core/io/formats/text_scan.h"
#include "core/io/reader.h"

namespace layoutscope {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kSampledStartBytes = 512;

struct ForeignFormat {
    std::string_view what;
    std::string_view advice;
    std::string_view names;  ///< How its files' names end, as in FileFormat::extensions.
    bool (*hasMark)(std::string_view bytes) = nullptr;
};

bool hasAt(std::string_view bytes, std::size_t at, std::string_view mark) {
    return bytes.size() >= at && bytes.substr(at).starts_with(mark);
}

bool hasNearStart(std::string_view bytes, std::string_view mark) {
    return bytes.substr(0, kSampledStartBytes).find(mark) != std::string_view::npos;
}

/// A GraphDef starts with a node, which has a name and then an operator that needs no input.
bool isGraphDef(std::string_view bytes) {
    try {
        ProtoReader graph(bytes);
        if (!graph.next() || graph.number() != 1) return false;
        const std::string_view op = protoBytes(graph.bytes(), 2);
        return op == "Placeholder" || op == "PlaceholderWithDefault" || op == "Const" || op == "NoOp" ||
               op == "VariableV2" || op == "VarHandleOp";
    } catch (const Error&) {
        return false;
    }
}

/// Whether the first word is `mark` and then at least a record's length, address and checksum.
bool startsWithRecord(std::string_view bytes, std::string_view mark) {
    constexpr std::size_t kShortestRecordDigits = 8;
    std::string_view start = withoutByteOrderMark(bytes.substr(0, kSampledStartBytes));
    const std::string_view record = takeWord(start);
    return record.starts_with(mark) && record.size() >= mark.size() + kShortestRecordDigits &&
           isHexDigits(record.substr(mark.size()));
}

/// What od and hexdump print by default or with -b, -d or -o, and xxd with -b. Hexadecimal has 2, 4, 8 or 16 digits.
bool isDumpInAnotherRadix(std::string_view bytes) {
    std::string_view start = bytes.substr(0, kSampledStartBytes);
    const std::string_view offset = takeWord(start);
    const std::string_view value = takeWord(start);
    if (offset == "00000000:") return value.size() == 8 && hasNearStart(bytes, "\n00000006: ");
    return offset == "0000000" && (value.size() == 3 || value.size() == 5 || value.size() == 6) &&
           std::ranges::all_of(value, isDigit);
}

/// A word of a .yuv file's name, in lower case, that stands for frames of a kind that is not read; empty if there is
/// none.
std::string_view otherFrameKind(const std::string& name) {
    static const auto kinds = split(
        "yv12 yv16 yv24 uyvy yvyu vyuy nv16 nv61 nv24 nv42 i422 i444 yuv400 yuv411 yuv422 yuv444 400p 411p 422p 444p "
        "p010 p012 p016 p210 10bit 12bit 16bit p10le p12le p16le p10be 422 444",
        ' ');
    // As in yuv422_yuyv, which is read.
    if (!name.ends_with(".yuv") || name.find("yuyv") != std::string::npos || name.find("yuy2") != std::string::npos)
        return "";
    const auto found = std::ranges::find_if(kinds, [&](std::string_view kind) {
        const std::size_t at = name.find(kind);
        if (at == std::string::npos) return false;
        // Neither 640x400p, 422x300 nor clip010 says anything about colours.
        const char before = at == 0 ? '_' : name[at - 1];
        const bool startsWord = !isLetter(before) && !isDigit(before);
        if (kind.size() == 3) return startsWord && std::string_view("._-").find(name[at + 3]) != std::string_view::npos;
        return startsWord || kind.ends_with('e') || name.substr(0, at).ends_with("yuv");
    });
    return found == kinds.end() ? "" : *found;
}

/// The first that fits wins.
constexpr auto kWellKnownFormats = std::to_array<ForeignFormat>({
    {"a TensorFlow SavedModel",
     "read its variables with tf.train.load_checkpoint('FOLDER/variables/variables') and save them with np.savez, or "
     "convert it to TFLite or with tf2onnx",
     "*saved_model.pb *saved_model.pbtxt *keras_metadata.pb"},
    {"a TensorFlow frozen graph",
     "convert it with tf2onnx, or pass each Const node's value to tf.make_ndarray and save them with np.savez", "",
     isGraphDef},
    {"a TensorFlow checkpoint", "read its tensors with tf.train.load_checkpoint and save them with np.savez",
     "*.data-00000-of-00001 *.data-00000-of-00002 *.data-00001-of-00002 *.ckpt.meta *.ckpt.index *variables.index",
     [](std::string_view bytes) {
         return bytes.ends_with("\x57\xFB\x80\x8B\x24\x75\x47\xDB") || bytes.starts_with("model_checkpoint_path:");
     }},
    {"a file of TensorFlow records", "parse it with tf.data.TFRecordDataset and save the tensors with np.savez",
     "*.tfrecord *.tfrecords"},
    {"a Core ML model",
     "load its source with coremltools, take the weights from optimize.coreml.get_weights_metadata or from the spec's "
     "layers, and save them with np.savez",
     "*.mlmodel *.mlpackage *.mlmodelc *coremldata.bin *.espresso.weights"},
    {"the weights of a Core ML model",
     "load the .mlpackage with coremltools, take them from optimize.coreml.get_weights_metadata, and save them with "
     "np.savez",
     "*.mlpackage/data/com.apple.coreml/weights/weight.bin *.mlmodelc/weights/weight.bin"},
    {"an MNN model", "print its weights with MNNConvert --JsonFile, or open the model that it was converted from",
     "*.mnn *.mnn.weight"},
    {"an RKNN model", "open the model that it was built from, or the layers' outputs that accuracy_analysis saves",
     "*.rknn", [](std::string_view bytes) { return bytes.starts_with("RKNN"); }},
    {"an ExecuTorch file", "save the state_dict of the program that it was exported from with torch.save",
     "*.pte *.ptd", [](std::string_view bytes) { return hasAt(bytes, 4, "ET12") || hasAt(bytes, 4, "FT01"); }},
    {"a torch.export program", "load it with torch.export.load, and save its state_dict with torch.save", "*.pt2"},
    {"a Caffe model", "read the blobs of caffe.Net(...).params and save them with np.savez",
     "*.caffemodel *.prototxt *.binaryproto"},
    {"a MATLAB or Octave file",
     "read it with scipy.io.loadmat and save the arrays with np.savez, or save it from MATLAB with -v7.3, which is "
     "HDF5",
     "", [](std::string_view bytes) { return bytes.starts_with("MATLAB ") || bytes.starts_with("Octave-1-"); }},
    {"a TensorRT engine",
     "open the ONNX model that it was built from, or the outputs that polygraphy run --save-outputs writes",
     "*.engine *.plan *.trt",
     [](std::string_view bytes) { return bytes.starts_with("ptrt") || bytes.starts_with("ftrt"); }},
    {"a model in ONNX Runtime's own format", "open the .onnx file that it was converted from", "*.ort",
     [](std::string_view bytes) { return hasAt(bytes, 4, "ORTM"); }},
    {"a PaddlePaddle inference model", "convert it with paddle2onnx", "*.pdmodel *.pdiparams"},
    {"a Flax checkpoint", "read it with flax.serialization.msgpack_restore and save the arrays with np.savez",
     "*.msgpack"},
    {"a Darknet model", "convert it to ncnn with darknet2ncnn, which needs its .cfg file too", "*.weights"},
    {"a Qualcomm DLC model", "open the model that it was converted from, or the .raw outputs of a run", "*.dlc"},
    {"an Ascend offline model", "open the model that ATC built it from, or the dumps of a run", "*.om",
     [](std::string_view bytes) { return bytes.starts_with("IMOD"); }},
    {"a MindSpore graph", "save its network with mindspore.save_checkpoint", "*.mindir"},
    {"a Hailo model", "open the model that it was compiled from", "*.hef"},
    {"a pnnx graph", "open the .ncnn.param file that pnnx wrote beside it", "*.pnnx.param *.pnnx.bin"},
    {"an ncnn graph in binary", "open the .param file in text that ncnn2mem made it from", "",
     [](std::string_view bytes) { return bytes.starts_with("\xDD\x85\x76\0"sv); }},
    {"a model in one of ggml's formats from before GGUF", "convert its source to GGUF", "",
     [](std::string_view bytes) {
         return bytes.starts_with("lmgg") || bytes.starts_with("fmgg") || bytes.starts_with("tjgg");
     }},
    {"a Parquet or Arrow table", "read it with pyarrow and save its columns with np.savez",
     "*.parquet *.arrow *.feather"},
    {"a Zarr store", "read it with zarr.open and save the arrays with np.savez", "*.zarr"},
    {"a spreadsheet", "save the sheet as CSV", "*.xlsx *.xls *.ods"},
    {"an OpenCV FileStorage", "read the matrix with cv2.FileStorage and save it with np.save", "",
     [](std::string_view bytes) { return hasNearStart(bytes, "<opencv_storage>") || bytes.starts_with("%YAML:1.0"); }},
    {"a picture other than PNG or JPEG", "save it as PNG, or read it with Pillow and save it with np.save",
     "*.bmp *.gif *.webp *.tif *.tiff *.heic *.avif *.ppm *.pgm"},
    {"a video", "take a frame out of it with ffmpeg, as PNG or as raw NV12", "*.mp4 *.mkv *.avi *.mov *.webm *.y4m"},
    {"an Intel HEX file", "turn it into raw bytes with objcopy -I ihex -O binary", "*.ihex",
     [](std::string_view bytes) { return startsWithRecord(bytes, ":"); }},
    {"a file of Motorola S-records", "turn it into raw bytes with objcopy -I srec -O binary", "*.srec",
     [](std::string_view bytes) { return startsWithRecord(bytes, "S0"); }},
    {"a dump in octal, decimal or binary", "dump it again in hexadecimal, with xxd or od -x", "", isDumpInAnotherRadix},
    {"XML other than an OpenVINO model", "save its numbers as CSV", "",
     [](std::string_view bytes) { return bytes.starts_with("<?xml") && !hasNearStart(bytes, "<net "); }},
});

}  // namespace

void rejectFailedDownload(std::string_view bytes) {
    if (bytes.starts_with(kGitLfsPointer)) {
        fail("it is a Git LFS pointer, not the data itself; fetch the file with `git lfs pull`");
    }
    std::string start = toLower(bytes.substr(0, kSampledStartBytes));
    start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
    const bool isXml = start.starts_with("<?xml");
    for (const std::string_view opening : {"<!doctype html", "<html", "<head>", "<error"}) {
        if (isXml ? hasNearStart(start, opening) : start.starts_with(opening)) {
            fail("it is an {} page, probably a server's error or sign-in page saved in place of the download",
                 isXml || opening == "<error" ? "XML or HTML" : "HTML");
        }
    }
}

std::string describeForeignFormat(const std::filesystem::path& path, std::string_view bytes) {
    const std::string name = toLower(path.filename().native());
    if (name.ends_with(".yuv") && name.find("420sp") != std::string::npos && name.find("nv12") == std::string::npos &&
        name.find("nv21") == std::string::npos)
        return "its name says YUV420SP, which may be NV12 or NV21; give the format nv12 or nv21";
    if (const std::string_view kind = otherFrameKind(name); !kind.empty()) {
        return fmt::format(
            "its name says {} frames, which are not read; convert them with ffmpeg -pix_fmt nv12, or if the name "
            "misleads, give the format nv12, nv21, i420 or yuyv",
            kind);
    }
    const auto* found = std::ranges::find_if(kWellKnownFormats, [&](const ForeignFormat& format) {
        return hasExtensionOf({.extensions = format.names}, path.native()) ||
               (format.hasMark != nullptr && format.hasMark(bytes));
    });
    if (found == kWellKnownFormats.end()) return "";
    return fmt::format("it is {}, which is not read; {}", found->what, found->advice);
}

}  // namespace layoutscope
