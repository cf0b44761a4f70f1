#include "core/io/formats/npy.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

struct TypeCode {
    std::string_view code;
    DType dtype;
};

constexpr auto kNativeTypes = std::to_array<TypeCode>({{"b1", DType::Bool},
                                                       {"i1", DType::Int8},
                                                       {"u1", DType::UInt8},
                                                       {"i2", DType::Int16},
                                                       {"u2", DType::UInt16},
                                                       {"i4", DType::Int32},
                                                       {"u4", DType::UInt32},
                                                       {"i8", DType::Int64},
                                                       {"u8", DType::UInt64},
                                                       {"f2", DType::Float16},
                                                       {"f4", DType::Float32},
                                                       {"f8", DType::Float64}});

/// What follows `'key':` in the header's dict, to the header's end.
std::string_view after(std::string_view header, std::string_view key) {
    for (const char quote : {'\'', '"'}) {
        const std::size_t at = header.find(fmt::format("{0}{1}{0}", quote, key));
        if (at == std::string_view::npos) continue;
        const std::string_view rest = trim(header.substr(at + key.size() + 2));
        if (rest.size() > 1 && rest.starts_with(':')) return trim(rest.substr(1));
    }
    fail("the .npy header has no '{}': {}", key, excerpt(trim(header)));
}

NumPyType typeIn(std::string_view header) {
    const std::string_view descr = after(header, "descr");
    if (descr.starts_with('[')) {
        return {.unsupported = "it is a structured array, with named fields; save each field as an array of its own"};
    }
    const std::string_view code = descr.substr(1, descr.find(descr.front(), 1) - 1);
    NumPyType type = parseNumPyType(code);
    if (const std::size_t comment = header.rfind("} # "); comment != std::string_view::npos) {
        const auto* named = std::ranges::find(kDTypes, trim(header.substr(comment + 4)), &DTypeInfo::name);
        if (named != kDTypes.end() && code == fmt::format("<V{}", unpackedBytesOf(named->dtype))) {
            return {.dtype = named->dtype};
        }
    }
    return type;
}

Shape shapeIn(std::string_view header) {
    const std::string_view rest = after(header, "shape");
    std::string tuple(rest.substr(0, rest.find(')') + 1));
    if (!tuple.starts_with('(')) fail("the .npy header's shape is not a tuple: {}", excerpt(rest));
    std::erase(tuple, 'L');  // Python 2's long integers.
    Shape shape = parseIntegerList(tuple, "shape");
    checkRank(shape.size());
    static_cast<void>(elementCount(shape));
    return shape;
}

/// Returns the length of the dict that follows.
std::uint32_t readPreamble(ByteReader& reader) {
    if (reader.take(kNpyMagic.size()) != kNpyMagic) fail("it does not start with the magic bytes of .npy");
    const int version = reader.read<std::uint8_t>();
    reader.read<std::uint8_t>();
    if (version < 1 || version > 3) fail(".npy version {} is unknown; 1, 2 and 3 are supported", version);
    const std::uint32_t size = version == 1 ? reader.read<std::uint16_t>() : reader.read<std::uint32_t>();
    checkHeaderSize(size);
    return size;
}

Match match(const SourceFile& file) {
    return file.bytes.starts_with(kNpyMagic) ? Match::Certain : Match::No;
}

void list(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    const NumPyArray array = readNpyHeader(reader);
    addEntry(listing, array.entry("", "", [&] {
        const std::string what = fmt::format("{} {}", nameOf(array.type.dtype), shapeText(array.shape));
        return sliceOf(file.storage, reader.take(array.dataBytes(), what));
    }));
    noteSpareBytes(listing, reader.rest().size());
}

}  // namespace

const Reader kNpyReader{{"npy", "NumPy .npy", "*.npy"}, match, list};

NumPyType parseNumPyType(std::string_view descr) {
    const bool bigEndian = descr.starts_with('>');
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    if (const auto* native = std::ranges::find(kNativeTypes, code, &TypeCode::code); native != kNativeTypes.end()) {
        return {.dtype = native->dtype, .bigEndian = bigEndian};
    }
    if (code == "f1") return {.dtype = DType::Float8E5M2};
    if (code == "h2") return {.dtype = DType::BFloat16, .bigEndian = bigEndian};  // MindSpore's spelling.
    if (code == "V1") return {.unnamed = true};
    if (code == "V2") {
        return {.dtype = DType::BFloat16,
                .bigEndian = bigEndian,
                .note = "the file says only that elements have two bytes; bfloat16 is a guess"};
    }
    if (code.starts_with('O')) {
        return {.unsupported = "it is an array of pickled Python objects, as np.save makes of a dict; use np.savez"};
    }
    const bool strings = code.starts_with('S') || code.starts_with('U');
    return {.unsupported = fmt::format("the NumPy type {} {}is not supported", excerpt(descr),
                                       code.starts_with('c') ? "(complex) "
                                       : strings             ? "(strings) "
                                                             : "")};
}

StoredArray NumPyArray::over(SharedStorage data) const {
    StoredArray array{.storage = std::move(data),
                      .dtype = type.dtype,
                      .shape = shape,
                      .bigEndian = type.bigEndian,
                      .bytePerNibble = bitsOf(type.dtype) == 4};
    if (fortranOrder) {
        array.strideElems = denseStrides({shape.rbegin(), shape.rend()});
        std::ranges::reverse(array.strideElems);
    }
    array.checkFootprint();
    return array;
}

TensorEntry NumPyArray::entry(std::string_view name, const std::string& encoding,
                              const std::function<SharedStorage()>& load) const {
    if (!type.unsupported.empty()) return unsupportedEntry(name, shape, type.unsupported);
    TensorEntry made = encoding.empty() ? viewEntry(name, over(load()))
                                        : decodedEntry(name, type.dtype, shape, encoding,
                                                       [array = *this, load] { return array.over(load()); });
    if (type.unnamed) made.dtype.reset();
    made.note = type.note;
    return made;
}

std::int64_t npyHeaderBytes(std::string_view start) {
    ByteReader reader(start);
    const std::int64_t dictBytes = readPreamble(reader);
    return static_cast<std::int64_t>(reader.position()) + dictBytes;
}

NumPyArray readNpyHeader(ByteReader& reader) {
    const std::string_view header = reader.take(readPreamble(reader));
    NumPyArray array{.type = typeIn(header)};
    if (after(header, "descr").starts_with('[')) return array;  // A field could be called "shape".
    array.shape = shapeIn(header);
    const std::string_view order = after(header, "fortran_order");
    array.fortranOrder = order.starts_with("True");
    if (!array.fortranOrder && !order.starts_with("False"))
        fail("the .npy header's fortran_order is not True or False");
    return array;
}

std::string npyHeader(DType dtype, const Shape& shape) {
    const auto* native = std::ranges::find(kNativeTypes, dtype, &TypeCode::dtype);
    const bool isNative = native != kNativeTypes.end();
    const std::string descr = isNative ? fmt::format("{}{}", bitsOf(dtype) == 8 ? '|' : '<', native->code)
                                       : fmt::format("<V{}", unpackedBytesOf(dtype));
    const std::string extents = shapeText(shape);
    std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr,
                                   extents.substr(1, extents.size() - 2), shape.size() == 1 ? "," : "");
    if (!isNative) dict += fmt::format(" # {}", nameOf(dtype));

    constexpr std::int64_t kVersion1PreambleBytes = 10;
    dict.resize(roundUp(kVersion1PreambleBytes + std::ssize(dict) + 1, 64) - kVersion1PreambleBytes, ' ');
    dict.back() = '\n';
    std::string header(kNpyMagic);
    header += {'\1', '\0', static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
    return header + dict;
}

}  // namespace layoutscope
