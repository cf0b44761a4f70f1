#include "core/io/formats/protobuf.h"

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/checksum.h"
#include "core/io/names.h"
#include "core/tensor/cast.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar_cast.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

using Coding = ProtoValues::Coding;

class Malformed : public Error {
public:
    explicit Malformed(std::string_view detail) : Error(fmt::format("its protobuf data is malformed: {}", detail)) {}
};

/// Takes one varint from the front.
std::uint64_t takeVarint(std::string_view& bytes) {
    try {
        const char* at = bytes.data();
        const std::uint64_t value = protozero::decode_varint(&at, bytes.data() + bytes.size());
        bytes.remove_prefix(at - bytes.data());
        return value;
    } catch (const protozero::exception&) {
        throw Malformed("a number does not end");
    }
}

template <typename Visit>
void forEachPayload(const std::vector<ProtoValues>& parts, const Visit& visit) {
    for (const ProtoValues& part : parts) {
        for (ProtoReader field(part.message); field.next(part.number);) {
            const bool suits = field.isDelimited() || field.isVarint() == (part.coding == Coding::Varints);
            if (!suits) throw Malformed(fmt::format("field {} has the wrong wire type", part.number));
            if (part.coding == Coding::Floats && field.payload().size() % 4 != 0)
                throw Malformed("a float is cut short");
            visit(field.payload(), part.coding);
        }
    }
}

std::int64_t decodedBytes(const std::vector<ProtoValues>& parts, DType dtype) {
    std::int64_t total = 0;
    forEachPayload(parts, [&](std::string_view payload, Coding coding) {
        if (coding == Coding::Bytes) total += std::ssize(payload);
        if (coding == Coding::Floats) total += std::ssize(payload) / 4 * unpackedBytesOf(dtype);
        if (coding != Coding::Varints) return;
        total += std::ranges::count_if(payload, [](char byte) { return (byte & 0x80) == 0; }) * unpackedBytesOf(dtype);
    });
    return total;
}

void checkSize(std::string_view name, DType dtype, const Shape& shape, const std::vector<ProtoValues>& parts) {
    const std::int64_t needed = bytesFor(dtype, elementCount(shape));
    const std::int64_t found = decodedBytes(parts, dtype);
    if (found == needed) return;
    fail("{} is {} {}, which takes {} bytes, but its values make {}", name.empty() ? "the tensor" : excerpt(name),
         nameOf(dtype), shapeText(shape), withThousands(needed), withThousands(found));
}

/// @pre checkSize() has passed.
StoredArray decoded(DType dtype, const Shape& shape, const std::vector<ProtoValues>& parts) {
    auto buffer = std::make_shared<SpillBuffer>(bytesFor(dtype, elementCount(shape)));
    std::span<std::byte> rest = buffer->writable();
    const auto claim = [&](std::size_t count) {
        if (count > rest.size()) fail("the file changed while it was read");
        return std::exchange(rest, rest.subspan(count)).data();
    };
    const int width = unpackedBytesOf(dtype);
    const ScalarCast fromFloat = makeScalarCast(DType::Float32, dtype);
    forEachPayload(parts, [&](std::string_view payload, Coding coding) {
        if (coding == Coding::Bytes) payload.copy(reinterpret_cast<char*>(claim(payload.size())), payload.size());
        for (ByteReader floats(payload); coding == Coding::Floats && !floats.rest().empty();) {
            storeElement(claim(width), 0, 8 * width, castBits(floats.read<std::uint32_t>(), fromFloat));
        }
        while (coding == Coding::Varints && !payload.empty()) {
            const std::uint64_t value = takeVarint(payload);
            storeElement(claim(width), 0, 8 * width, dtype == DType::Bool && value != 0 ? 1 : value);
        }
    });
    return {.storage = buffer, .dtype = dtype, .shape = shape};
}

}  // namespace

bool ProtoReader::next() {
    try {
        if (!m_reader.next()) return false;
        m_number = m_reader.tag();
        m_wireType = m_reader.wire_type();
        const protozero::data_view before = m_reader.data();
        std::string_view rest(before.data(), before.size());
        // protozero would drop the high bits of a length.
        const std::uint64_t length = isDelimited() ? takeVarint(rest) : 0;
        if (length > rest.size()) throw CutOff(fmt::format("protobuf field {}", number()), length, rest.size());
        if (length >> 32 != 0) throw Malformed("a field is past the limit of 4 GB");
        m_reader.skip();
        m_payload = rest.substr(0, rest.size() - m_reader.length());
        return true;
    } catch (const protozero::end_of_buffer_exception&) {
        throw CutOff("it ends inside a protobuf field");
    } catch (const protozero::exception& error) {
        throw Malformed(error.what());
    }
}

bool ProtoReader::next(std::uint32_t number) {
    while (next()) {
        if (m_number == number) return true;
    }
    return false;
}

std::int64_t ProtoReader::integer() const {
    if (!isVarint()) throw Malformed(fmt::format("field {} is not an integer", number()));
    std::string_view bytes = m_payload;
    return static_cast<std::int64_t>(takeVarint(bytes));
}

std::string_view ProtoReader::bytes() const {
    if (!isDelimited()) throw Malformed(fmt::format("field {} is not a string or a message", number()));
    return m_payload;
}

void ProtoReader::appendTo(Shape& shape) const {
    for (std::string_view rest = isVarint() ? m_payload : bytes(); !rest.empty();) {
        shape.push_back(static_cast<std::int64_t>(takeVarint(rest)));
        checkRank(shape.size());
    }
}

std::string_view protoBytes(std::string_view message, std::uint32_t number) {
    std::string_view last;
    for (ProtoReader field(message); field.next(number);) last = field.bytes();
    return last;
}

Shape protoShape(std::string_view message, std::uint32_t number) {
    Shape shape;
    for (ProtoReader field(message); field.next(number);) field.appendTo(shape);
    return shape;
}

ProtoOutline::ProtoOutline(std::string_view message) {
    constexpr int kFieldsToSee = 64;
    protozero::pbf_reader reader(message.data(), message.size());
    try {
        for (int seen = 0; seen < kFieldsToSee && reader.next(); ++seen, reader.skip()) {
            if (reader.tag() >= 32) malformed = true;
            (reader.wire_type() == protozero::pbf_wire_type::varint ? varints : others) |= 1U << reader.tag() % 32;
        }
    } catch (const protozero::end_of_buffer_exception&) {
        malformed = malformed || (varints | others) == 0;
    } catch (const protozero::exception&) {
        malformed = true;
    }
}

bool ProtoOutline::staysWithin(std::initializer_list<int> varintFields, std::initializer_list<int> otherFields) const {
    const auto without = [](std::uint32_t mask, std::initializer_list<int> numbers) {
        for (const int number : numbers) mask &= ~(1U << number);
        return mask;
    };
    return !malformed && without(varints, varintFields) == 0 && without(others, otherFields) == 0;
}

std::int64_t protoValueCount(const ProtoValues& values, DType dtype) {
    return decodedBytes({values}, dtype) / unpackedBytesOf(dtype);
}

TensorEntry protoEntry(std::string_view name, DType dtype, const Shape& shape, const SharedStorage& owner,
                       std::vector<ProtoValues> parts, bool countNow) {
    if (parts.size() == 1 && parts.front().coding == Coding::Bytes) {
        ProtoReader field(parts.front().message);
        const std::string_view first = field.next(parts.front().number) ? field.payload() : "";
        if (first.empty() || !field.next(parts.front().number)) {
            checkSize(name, dtype, shape, parts);
            return denseEntry(name, dtype, shape, owner, first);
        }
    }
    if (countNow) checkSize(name, dtype, shape, parts);
    return decodedEntry(name, dtype, shape, "",
                        [name = std::string(name), dtype, shape, owner, parts = std::move(parts)] {
                            owner->checkIntact();
                            checkSize(name, dtype, shape, parts);
                            StoredArray array = decoded(dtype, shape, parts);
                            owner->checkIntact();
                            array.storage = decodedFrom(owner, array.storage);
                            return array;
                        });
}

}  // namespace layoutscope
