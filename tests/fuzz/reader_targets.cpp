#include <set>

#include "core/io/input.h"
#include "core/io/names.h"
#include "core/io/reader.h"
#include "core/io/video_frames.h"
#include "core/values/file_values.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/targets.h"
#include "tests/support/picture_samples.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::fuzz {
namespace {

using namespace samples;

/// The file "sample.bin", from which the graphs of OpenVINO and ncnn take their weights. Zeros are a tag for floats.
std::string sampleWeights() {
    return u32(0x000D4B38) + std::string(4096, '\0');
}

std::vector<Seed> allSeeds() {
    using namespace std::string_literals;
    const std::string array = polygraphyArray(npyFile("<i2", "(2,)", "abcd"));
    std::vector<Seed> all{
        {"openvino", groupedOpenVinoModel().xml()},
        {"ncnn",
         ncnnParam({"Convolution c 1 1 x 1 0=2 1=1 5=1 6=4 8=101", "BatchNorm n 1 1 1 2 0=2", "MemoryData m 0 1 3 0=2",
                    "Split s 1 2 3 4 5", "BinaryOp b 2 1 2 5 6", "LSTM l 1 1 6 7 0=1 1=8 2=2 8=2",
                    "MultiHeadAttention a 1 1 7 8 0=2 2=4 18=2", "Embed e 1 1 8 9 0=1 3=2"})},
        {"ncnn", ncnnParam({"Gemm g 1 1 x y 3=1 5=1 6=1 8=2 9=3 10=4 18=400"})},
        {"polygraphy", "[{\"x\": " + array + "}]"},
        {"polygraphy", polygraphyResults("trt", R"("y": {"polygraphy_class": "LazyArray", "values": )" + array + "}")},
        {"png", pngFile({2, 2, 8, 0, "\0\1\0\2\0\3\4"s, pngChunk("eXIf", exifWith(6)), true})},
        {"png", pngFile({1, 2, 4, 3, "\0\x10"s, pngChunk("PLTE", "abcdef") + pngChunk("tRNS", "a")})},
        {"jpeg", jpegFile("abc", "def", true, exifWith(7))},
        {"jpeg", jpegFile("abcd", "efgh")},
        {"hex", "// tile\n@2 3c_00 /* gap */ @5 c000\n"},
        {"hex", "int t[] = {\n0x1, 0x2,\n0x30u, 0};\nint size = 4;"},
        {"memb", "@1 0101_0101 1\n", "a.memb"},
        {"hexdump", "00000000: 63626123     6564  #abcde\n"},
        {"hexdump", "00000000  01 02  |..|\n*\n00000006  03  |.|\n00000007\n"},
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
    for (Seed& seed : checkpointSeeds()) all.push_back(std::move(seed));
    return all;
}

/// Where the input pretends to lie, beside the files that the samples name.
const std::filesystem::path& folder() {
    static const ScratchFolder scratch;
    static const std::filesystem::path path = [] {
        writeCheckpointCompanions(scratch);
        scratch.write("sample.bin", sampleWeights());
        return scratch.path();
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
    if (entry.parseAs) static_cast<void>(readTensor(entry, {.dtype = "int4"}));
    if (entry.quantised && elementCount(entry.quantised->shape) <= 2 * elementCount(entry.shape))
        require(readValues(entry, {}).values.whole().shape() == entry.quantised->shape,
                "values are as they were listed");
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
                for (const Seed& sample : allSeeds()) {
                    if (!format.empty() && sample.format != format) continue;
                    seeds.push_back(named ? sample.fileName + '\n' + sample.bytes : sample.bytes);
                }
                return seeds;
            }};
}

/// Frames have no header, so the input's first line is their shape.
Target framesTargetFor(const std::string& format) {
    return {format,
            [=](std::string_view input) {
                const InputDescription description{.shape = takeLine(input), .format = format};
                const SharedStorage storage = Buffer::copyOf(std::as_bytes(std::span(input)));
                const Listing listing = listFile({"sample", storage, viewOf(storage->bytes())}, description);
                const Shape shape = readTensor(listing.tensors.front(), description).tensor.shape();
                require(shape.back() == 3 && elementCount(shape) <= 3 * std::ssize(input), "each pixel has a byte");
            },
            [] { return std::vector{"2,4\n" + std::string(48, 'a'), "-1,1,1,3\n" + std::string(12, 'a')}; }};
}

}  // namespace

std::vector<Target> readerTargets() {
    std::vector<Target> targets;
    // Raw bytes are what detection ends at, and have nothing to parse.
    for (const FileFormat& format : fileFormats()) {
        const std::string name(format.name == "raw" ? "" : format.name);
        targets.push_back(findFrameFormat(name) != nullptr ? framesTargetFor(name) : targetFor(name));
    }
    return targets;
}

}  // namespace layoutscope::fuzz
