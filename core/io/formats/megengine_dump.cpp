// One tensor, as MegEngine's load_and_run writes it with --bin-io-dump or --bin-out-dump.

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/readers.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

constexpr std::uint32_t kMaxRank = 7;
constexpr std::uint32_t kFirstQuantizedCode = 100000;

struct Header {
    std::uint32_t code = 0;
    std::optional<DType> dtype;
    Shape shape;
    std::string_view title;
};

Header readHeader(ByteReader& reader) {
    const auto titleBytes = reader.read<std::uint32_t>();
    Header header{.code = reader.read<std::uint32_t>()};
    header.dtype = dtypeFromCode(Framework::MegEngine, header.code);
    if (const auto rank = reader.read<std::uint32_t>(); rank != kMaxRank) {
        fail("its header has room for {} axes; a MegEngine dump has {}", rank, kMaxRank);
    }
    header.shape = reader.readShape<std::uint32_t>(kMaxRank);
    header.title = reader.take(titleBytes);
    // The rank is not stored. With no data, one of the trailing zeros was an extent.
    while (!header.shape.empty() && header.shape.back() == 0) header.shape.pop_back();
    return header;
}

/// The shape that the data takes up. In newer releases, each row of a quantised 4-bit tensor starts on a byte.
Shape storedShape(const Header& header, std::int64_t dataBytes) {
    Shape shape = header.shape;
    const bool mayBePadded = bitsOf(*header.dtype) == 4 && header.code >= kFirstQuantizedCode && !shape.empty();
    if (mayBePadded && dataBytes != bytesFor(*header.dtype, elementCount(shape))) shape.back() += shape.back() % 2;
    return shape;
}

/// "out" in "var={id:60, name:out, slot:0}".
std::string_view variableName(std::string_view title) {
    const std::size_t at = title.find(" name:");
    if (at == std::string_view::npos) return {};
    title.remove_prefix(at + 6);
    return title.substr(0, std::min(title.find(", "), title.rfind('}')));
}

bool hasDumpName(const SourceFile& file) {
    const std::string name = file.path.filename().string();
    const std::size_t digits = std::min(name.find_first_not_of("0123456789abcdef"), name.size());
    return (digits >= 6 && (digits == name.size() || name.substr(digits).starts_with("-inp"))) ||
           (name.starts_with("run") && name.find("-var") != std::string::npos);
}

Match match(const SourceFile& file) {
    ByteReader start(file.bytes);
    start.take(8);
    if (start.read<std::uint32_t>() != kMaxRank) return Match::No;
    if (hasDumpName(file)) return Match::Certain;
    ByteReader reader(file.bytes);
    const Header header = readHeader(reader);
    if (header.title.starts_with("var=")) return Match::Certain;
    const std::int64_t dataBytes = std::ssize(reader.rest());
    const bool addsUp =
        header.dtype && bytesFor(*header.dtype, elementCount(storedShape(header, dataBytes))) == dataBytes;
    return addsUp ? Match::Maybe : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    Header header = readHeader(reader);
    if (!header.dtype) fail("the MegEngine dtype {} is not supported", header.code);
    const bool empty = reader.rest().empty() && elementCount(header.shape) > 0 && header.shape.size() < kMaxRank;
    if (empty) header.shape.push_back(0);
    const Shape stored = storedShape(header, std::ssize(reader.rest()));
    const std::string_view data = reader.take(bytesFor(*header.dtype, elementCount(stored)), "the tensor");
    TensorEntry entry = viewEntry(variableName(header.title), {.storage = sliceOf(file.storage, data),
                                                               .dtype = *header.dtype,
                                                               .shape = header.shape,
                                                               .strideElems = denseStrides(stored)});
    if (empty) addNote(entry, "there is no data: either the tensor is empty, as shown, or the file is cut off");
    if (header.code >= kFirstQuantizedCode) addNote(entry, "quantized; the dump does not record the scale");
    addEntry(listing, std::move(entry));
    noteSpareBytes(listing, reader.rest().size());
}

}  // namespace

const Reader kMegEngineDumpReader{{"megengine", "a MegEngine dump", ""}, match, list};

}  // namespace layoutscope
