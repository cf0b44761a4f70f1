// A CANN operator dump: a length, a DumpData message, then the payloads of all inputs, outputs, buffers and workspaces.
// The older form is the bare message, with the payloads inside.

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/ascend_format.h"
#include "core/io/formats/narrow_elements.h"
#include "core/io/formats/protobuf.h"
#include "core/io/formats/readers.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

enum DumpField {
    Version = 1,
    Time = 2,
    Output = 3,
    Input = 4,
    ScratchBuffer = 5,
    OpName = 6,
    Attribute = 7,
    Space = 8
};

enum NarrowType { Int4 = 28, Int2 = 30, UInt2 = 31 };

/// Inputs and outputs number their fields differently; 0 is one that the side lacks.
struct Side {
    std::string_view name;
    DumpField field;
    std::uint32_t originalOp, data, size, originalShape, subFormat;
};

constexpr auto kSides = std::to_array<Side>({{"input", Input, 0, 4, 5, 6, 7}, {"output", Output, 4, 5, 6, 7, 8}});

std::string formatName(std::int64_t code) {
    // clang-format off
    constexpr auto kFormats = std::to_array<std::pair<int, std::string_view>>({
        {0, "NCHW"}, {1, "NHWC"}, {2, "ND"}, {3, "NC1HWC0"}, {4, "FRACTAL_Z"}, {12, "NC1HWC0_C04"},
        {13, "FRACTAL_Z_C04"}, {14, "CHWN"}, {16, "HWCN"}, {25, "C1HWNCoC0"}, {27, "NDHWC"}, {28, "FRACTAL_ZZ"},
        {29, "FRACTAL_NZ"}, {30, "NCDHW"}, {31, "DHWCN"}, {32, "NDC1HWC0"}, {33, "FRACTAL_Z_3D"}, {34, "CN"},
        {35, "NC"}, {36, "DHWNC"}, {37, "FRACTAL_Z_3D_TRANSPOSE"}, {38, "FRACTAL_ZN_LSTM"}, {39, "FRACTAL_Z_G"},
        {40, ""}, {43, "ND_RNN_BIAS"}, {44, "FRACTAL_ZN_RNN"}, {47, "NCL"}, {50, "FRACTAL_NZ_C0_16"},
        {51, "FRACTAL_NZ_C0_32"}, {52, "FRACTAL_NZ_C0_2"}, {53, "FRACTAL_NZ_C0_4"}, {54, "FRACTAL_NZ_C0_8"}});
    // clang-format on
    const auto* found = std::ranges::find(kFormats, code, &std::pair<int, std::string_view>::first);
    return found != kFormats.end() ? std::string(found->second) : fmt::format("format {}", code);
}

std::int64_t integerIn(std::string_view message, std::uint32_t number) {
    ProtoReader field(message);
    return field.next(number) ? field.integer() : 0;
}

AscendFormat formatOf(std::string_view tensor, const Side& side) {
    // Newer releases keep the group count in bits 8 to 23 of the format.
    const std::int64_t code = integerIn(tensor, 2);
    AscendFormat format{.name = formatName(code & 0xFF),
                        .groups = std::max(integerIn(tensor, side.subFormat), code >> 8 & 0xFFFF)};
    if (Shape shape = protoShape(protoBytes(tensor, side.originalShape), 1); !shape.empty())
        format.originalShape = shape;
    if (const std::string_view op = protoBytes(tensor, side.originalOp); !op.empty()) {
        format.originalOrder = formatName(integerIn(op, 4));
    }
    return format;
}

TensorEntry entryOf(const std::string& name, std::string_view tensor, const Side& side, const SourceFile& file,
                    std::string_view data) {
    const Shape shape = protoShape(protoBytes(tensor, 3), 1);
    const std::int64_t code = integerIn(tensor, 1);
    const NarrowPacking* packing = code == Int2 ? &kInt2Packing : code == UInt2 ? &kUInt2Packing : nullptr;
    const std::optional<DType> dtype = packing != nullptr ? DType::UInt8
                                       : code == Int4     ? DType::Int4
                                                          : dtypeFromCode(Framework::Cann, code);
    if (!dtype) return unsupportedEntry(name, shape, fmt::format("the CANN type {} is not supported", code));
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
        return unsupportedEntry(name, {},
                                fmt::format("its shape {} was not known when it was dumped", shapeText(shape)));
    }
    const Shape stored = packing != nullptr ? packing->packedShape(shape) : shape;
    const std::int64_t needed = bytesFor(*dtype, elementCount(stored));
    if (needed > std::ssize(data)) {
        return unsupportedEntry(name, shape,
                                fmt::format("{} {} takes {} bytes, but only {} were dumped",
                                            packing != nullptr ? packing->encoding : nameOf(*dtype), shapeText(shape),
                                            withThousands(needed), withThousands(std::ssize(data))));
    }
    TensorEntry entry = denseEntry(name, *dtype, stored, file.storage, data.substr(0, needed));
    if (packing != nullptr) entry = narrowEntry(entry, shape, *packing);
    if (needed < std::ssize(data)) {
        addNote(entry, fmt::format("{} bytes are left over after it", withThousands(std::ssize(data) - needed)));
    }
    applyAscendFormat(formatOf(tensor, side), entry);
    return entry;
}

bool isDumpData(std::string_view message) {
    const ProtoOutline outline(message);
    return outline.staysWithin({Time}, {Version, Output, Input, ScratchBuffer, OpName, Attribute, Space, 9, 10}) &&
           (outline.hasOther(Input) || outline.hasOther(Output));
}

/// <type>.<name>.<task>.<stream>.<microseconds>
bool hasDumpName(const SourceFile& file) {
    const std::string name = file.path.filename().string();
    const std::vector<std::string_view> words = split(name, '.');
    return words.size() >= 4 && words.back().size() >= 10 && parseInteger(words.back()) &&
           parseInteger(words[words.size() - 2]);
}

bool hasLengthPrefix(std::string_view bytes) {
    return bytes.size() >= 8 && ByteReader(bytes).read<std::uint64_t>() <= kMaxHeaderBytes;
}

Match match(const SourceFile& file) {
    if (!hasLengthPrefix(file.bytes)) {
        return !isDumpData(file.bytes) ? Match::No : hasDumpName(file) ? Match::Certain : Match::Maybe;
    }
    if (hasDumpName(file)) return Match::Certain;
    const std::string_view message = ByteReader(file.bytes).readString<std::uint64_t>();
    if (!isDumpData(message)) return Match::No;
    return protoBytes(message, Version) == "2.0" ? Match::Certain : Match::Maybe;
}

void list(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    const bool prefixed = hasLengthPrefix(file.bytes);
    const std::string_view message = prefixed ? reader.readString<std::uint64_t>() : reader.take(file.bytes.size());
    for (const Side& side : kSides) {
        int slot = 0;
        for (ProtoReader field(message); field.next(side.field); ++slot) {
            const std::string name = fmt::format("{}.{}", side.name, slot);
            const std::string_view data = prefixed ? reader.take(integerIn(field.bytes(), side.size), name)
                                                   : protoBytes(field.bytes(), side.data);
            addEntry(listing, entryOf(name, field.bytes(), side, file, data));
        }
    }
    if (listing.tensors.empty()) fail("the dump has neither inputs nor outputs");
    for (ProtoReader field(message); prefixed && field.next();) {
        if (field.number() == ScratchBuffer || field.number() == Space)
            reader.take(integerIn(field.bytes(), 3), "a workspace");
    }
    noteSpareBytes(listing, reader.rest().size());
}

}  // namespace

const Reader kCannDumpReader{{"cann", "a CANN operator dump", ""}, match, list};

}  // namespace layoutscope
