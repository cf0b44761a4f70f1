// OpenVINO's IR: an .xml of layers and edges, in which each Const layer names a range of the .bin beside it.

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/companion.h"
#include "core/io/formats/narrow_elements.h"
#include "core/io/formats/openvino_graph.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

/// Earlier versions keep weights inside their layers, without shapes. OpenVINO itself no longer loads them.
constexpr int kOldestVersion = 10;

constexpr auto kElementTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"boolean", DType::Bool},
    {"i4", DType::Int4},
    {"u4", DType::UInt4},
    {"nf4", DType::UInt4},
    {"i8", DType::Int8},
    {"u8", DType::UInt8},
    {"i16", DType::Int16},
    {"u16", DType::UInt16},
    {"i32", DType::Int32},
    {"u32", DType::UInt32},
    {"i64", DType::Int64},
    {"u64", DType::UInt64},
    {"f16", DType::Float16},
    {"bf16", DType::BFloat16},
    {"f32", DType::Float32},
    {"f64", DType::Float64},
    {"f8e4m3", DType::Float8E4M3Fn},
    {"f8e5m2", DType::Float8E5M2},
    {"f8e8m0", DType::Float8E8M0Fnu},
    {"f4e2m1", DType::Float4E2M1Fn},
});

bool isGraph(std::string_view bytes) {
    constexpr std::size_t kSearchedBytes = 4096;
    const std::string_view start = bytes.substr(0, kSearchedBytes);
    const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    const std::size_t net = start.find("<net");
    return net != std::string_view::npos && start[first] == '<' && net + 4 < start.size() &&
           (isSpace(start[net + 4]) || start[net + 4] == '>');
}

constexpr GraphFormat kFiles{".xml", isGraph};

std::int64_t countIn(std::string_view text, std::string_view what) {
    const std::optional<std::int64_t> count = parseInteger(trim(text));
    if (!count || *count < 0) fail("its {} is {}, which is no count", what, excerpt(text));
    return *count;
}

TensorEntry entryOf(pugi::xml_node layer, const SourceFile& weights) {
    const std::string_view name = layer.attribute("name").value();
    const pugi::xml_node data = layer.child("data");
    Shape shape;
    if (const std::string_view extents = trim(data.attribute("shape").value()); !extents.empty()) {
        checkRank(std::ranges::count(extents, ',') + 1);
        for (const std::string_view extent : split(extents, ',')) shape.push_back(countIn(extent, "extent"));
    }
    static_cast<void>(elementCount(shape));
    const std::string_view type = data.attribute("element_type").value();
    const auto* found = std::ranges::find(kElementTypes, type, [](const auto& row) { return row.first; });
    const NarrowPacking* packing = type == "u2" ? &kUInt2Packing : type == "u3" ? &kUInt3Packing : nullptr;
    if (found == kElementTypes.end() && packing == nullptr)
        return unsupportedEntry(name, shape, fmt::format("OpenVINO's type {} is not supported", excerpt(type)));
    const std::int64_t offset = countIn(data.attribute("offset").value(), "offset");
    const std::int64_t size = countIn(data.attribute("size").value(), "size");
    const std::uint64_t end = static_cast<std::uint64_t>(offset) + static_cast<std::uint64_t>(size);
    if (end > weights.bytes.size())
        throw CutOff(fmt::format("in {}, it", weights.path.filename().string()), end, weights.bytes.size());
    const std::string_view bytes = weights.bytes.substr(offset, size);
    if (packing == nullptr) return denseEntry(name, found->second, shape, weights.storage, bytes);
    const Shape packed = packing->packedShape(shape);
    return narrowEntry(denseEntry(name, DType::UInt8, packed, weights.storage, bytes.substr(0, packed.front())), shape,
                       *packing);
}

void list(const SourceFile& file, Listing& listing) {
    const GraphAndWeights files = openGraphAndWeights(file, kFiles, listing);
    const std::string_view xml = files.graph.bytes;
    pugi::xml_document document;
    if (const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size()); !parsed) {
        if (xml.rfind("</net") == std::string_view::npos && isGraph(xml))
            throw CutOff("its XML does not come to an end");
        fail("its XML is malformed at line {}: {}", 1 + std::ranges::count(xml.substr(0, parsed.offset), '\n'),
             parsed.description());
    }
    const pugi::xml_node net = document.child("net");
    if (net.child("layers").empty()) fail("its XML has no <net> with <layers>, so it is no OpenVINO model");
    if (const int version = net.attribute("version").as_int(); version < kOldestVersion) {
        fail("it is version {} of OpenVINO's IR, and only {} and later are read; convert the model again", version,
             kOldestVersion);
    }
    OpenVinoGraph graph = readOpenVinoGraph(net);
    for (const pugi::xml_node layer : graph.constants) {
        addEntry(listing, concerning("the constant " + excerpt(layer.attribute("name").value()),
                                     [&] { return entryOf(layer, files.weights); }));
    }
    describeOpenVinoConstants(std::move(graph), listing);
}

}  // namespace

// It claims no extension, since most .xml files are something else.
const Reader kOpenVinoReader{
    {"openvino", "OpenVINO IR", ""}, [](const SourceFile& file) { return matchGraphOrWeights(file, kFiles); }, list};

}  // namespace layoutscope
