// MindSpore's e2e dumps, one tensor a file, described by their names:
//   up to 1.2  <node>_<input|output>_<slot>_shape_<d0>_<d1>..._<dtype>_<format>.bin
//   from 1.3   <type>.<name>.<task>.<stream>.<time>.<input|output>.<slot>.<format>[.<dtype>].npy

#include "core/io/formats/mindspore_dump.h"

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/ascend_format.h"
#include "core/io/formats/npy.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

struct DumpName {
    Shape shape;  ///< Only of a .bin.
    std::string type;
    std::string format;
};

std::optional<DumpName> parseBinName(std::string_view name) {
    constexpr std::string_view kMarker = "_shape_";
    const std::size_t marker = name.rfind(kMarker);
    if (marker == std::string_view::npos || !name.ends_with(".bin")) return std::nullopt;
    const std::string_view node = name.substr(0, marker);
    if (node.find("_input_") == std::string_view::npos && node.find("_output_") == std::string_view::npos)
        return std::nullopt;
    name.remove_suffix(4);
    const std::vector<std::string_view> words = split(name.substr(marker + kMarker.size()), '_');
    DumpName parsed;
    auto word = words.begin();
    for (; word != words.end() && parseInteger(*word); ++word) parsed.shape.push_back(*parseInteger(*word));
    if (words.end() - word < 2) return std::nullopt;
    parsed.type = *word;
    parsed.format = join({word + 1, words.end()}, "_");
    return parsed;
}

/// From the right, because an operator's name may contain dots.
std::optional<DumpName> parseNpyName(std::string_view name) {
    const std::vector<std::string_view> words = split(name, '.');
    if (words.back() != "npy") return std::nullopt;
    for (const std::size_t tail : {4, 5}) {
        if (words.size() < tail + 2) break;
        const auto side = words.end() - static_cast<std::ptrdiff_t>(tail);
        if ((side[0] != "input" && side[0] != "output") || !parseInteger(side[1]) || !parseInteger(side[-1])) continue;
        return DumpName{.type = std::string(tail == 5 ? side[3] : ""), .format = std::string(side[2])};
    }
    return std::nullopt;
}

void listBin(const SourceFile& file, DumpName name, Listing& listing) {
    const std::optional<DType> dtype = dtypeFromName(Framework::MindSpore, name.type);
    if (!dtype) fail("the type {} in its name is not supported", excerpt(name.type));
    if (name.shape == Shape{0} && !file.bytes.empty()) name.shape.clear();
    ByteReader reader(file.bytes);
    const std::string_view data = reader.take(bytesFor(*dtype, elementCount(name.shape)),
                                              fmt::format("{} {}", nameOf(*dtype), shapeText(name.shape)));
    TensorEntry entry = denseEntry("", *dtype, name.shape, file.storage, data);
    applyAscendFormat({.name = name.format}, entry);
    addEntry(listing, std::move(entry));
    noteSpareBytes(listing, reader.rest().size());
}

void listNpy(const SourceFile& file, const DumpName& name, Listing& listing) {
    ByteReader reader(file.bytes);
    NumPyArray array = readNpyHeader(reader);
    AscendFormat format{.name = name.format};
    // MindSpore 2.2 can put the logical shape in the header of device bytes.
    if (const auto device = deviceShapeBehind(name.format, array.shape, array.type.dtype, std::ssize(reader.rest()))) {
        format.originalShape = std::exchange(array.shape, *device);
        array.type.note = "its header has the logical shape, but its data is in the device layout";
    }
    TensorEntry entry =
        array.entry("", "", [&] { return sliceOf(file.storage, reader.take(array.dataBytes(), "the tensor")); });
    if (entry.dtype && !name.type.empty() && dtypeFromName(Framework::MindSpore, name.type) != entry.dtype) {
        addNote(entry,
                fmt::format("its name says {}, but its header says {}", excerpt(name.type), nameOf(*entry.dtype)));
    }
    applyAscendFormat(format, entry);
    addEntry(listing, std::move(entry));
    noteSpareBytes(listing, reader.rest().size());
}

Match match(const SourceFile& file) {
    const std::string name = originalDumpName(file.path);
    return (file.bytes.starts_with(kNpyMagic) ? parseNpyName(name) : parseBinName(name)) ? Match::Certain : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    const std::string name = originalDumpName(file.path);
    if (const std::optional<DumpName> npy = parseNpyName(name)) {
        listNpy(file, *npy, listing);
    } else if (const std::optional<DumpName> bin = parseBinName(name)) {
        listBin(file, *bin, listing);
    } else {
        fail("its name is not a MindSpore dump's, like Conv2D-op1_output_0_shape_1_2_8_8_16_Float16_NC1HWC0.bin");
    }
}

}  // namespace

std::string originalDumpName(const std::filesystem::path& path) {
    std::string name = path.filename().string();
    const std::string stem = path.stem().string();
    const std::filesystem::path mapping = path.parent_path() / kLongNamesFile;
    std::error_code unreadable;
    if (!std::ranges::all_of(stem, isDigit) || !std::filesystem::is_regular_file(mapping, unreadable)) return name;
    const SourceFile table = SourceFile::open(mapping);
    for (const std::string_view line : split(table.bytes, '\n')) {
        if (line.starts_with(name + ',')) return std::string(trim(line.substr(name.size() + 1)));
    }
    return name;
}

const Reader kMindSporeDumpReader{{"mindspore", "a MindSpore e2e dump", ""}, match, list};

}  // namespace layoutscope
