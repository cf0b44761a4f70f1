#include <set>

#include "core/io/input.h"
#include "core/io/names.h"
#include "core/io/reader.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/targets.h"

namespace layoutscope::fuzz {
namespace {

std::vector<Seed> allSeeds() {
    std::vector<Seed> all{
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
