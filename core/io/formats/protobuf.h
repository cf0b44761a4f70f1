#pragma once

// What the readers of protobuf formats share: walking a message, and turning repeated fields into elements.

#include <cstdint>
#include <initializer_list>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "core/io/reader.h"

namespace layoutscope {

/// The fields of one message: `for (ProtoReader field(message); field.next();)`. Everything throws an Error on a
/// malformed message, or on a field whose wire type is not the one asked for.
class ProtoReader {
public:
    explicit ProtoReader(std::string_view message) : m_reader(message.data(), message.size()) {}

    bool next();
    /// Goes on to the next field with this number.
    bool next(std::uint32_t number);

    [[nodiscard]] std::uint32_t number() const { return m_number; }
    [[nodiscard]] bool isVarint() const { return m_wireType == protozero::pbf_wire_type::varint; }
    [[nodiscard]] bool isDelimited() const { return m_wireType == protozero::pbf_wire_type::length_delimited; }

    [[nodiscard]] std::int64_t integer() const;
    /// A string, bytes, or a message.
    [[nodiscard]] std::string_view bytes() const;
    /// The field's value as it is encoded, whatever its wire type.
    [[nodiscard]] std::string_view payload() const { return m_payload; }
    /// Adds the extents of a repeated field, packed or not. Throws past the limit on rank.
    void appendTo(Shape& shape) const;

private:
    protozero::pbf_reader m_reader;
    std::uint32_t m_number = 0;
    protozero::pbf_wire_type m_wireType = protozero::pbf_wire_type::unknown;
    std::string_view m_payload;
};

/// The last string, bytes or message with this number; empty if there is none.
[[nodiscard]] std::string_view protoBytes(std::string_view message, std::uint32_t number);
/// The extents in a repeated field.
[[nodiscard]] Shape protoShape(std::string_view message, std::uint32_t number);

/// Which of the numbers below 32 a message's first fields have. It never throws, and so suits detection.
struct ProtoOutline {
    explicit ProtoOutline(std::string_view message);

    /// Whether the message is well formed as far as it goes, and has no fields other than these.
    [[nodiscard]] bool staysWithin(std::initializer_list<int> varintFields,
                                   std::initializer_list<int> otherFields) const;
    [[nodiscard]] bool hasVarint(int number) const { return (varints >> number & 1) != 0; }
    [[nodiscard]] bool hasOther(int number) const { return (others >> number & 1) != 0; }

    std::uint32_t varints = 0;
    std::uint32_t others = 0;
    bool malformed = false;
};

/// A repeated field that holds a tensor's elements.
struct ProtoValues {
    enum class Coding {
        Bytes,   ///< The elements as they are; a list of float or double is the same.
        Floats,  ///< float32 values, to be cast to the dtype.
        Varints  ///< An integer's value, a float's bits, or a byte of two 4-bit elements.
    };

    std::string_view message;
    std::uint32_t number = 0;
    Coding coding = Coding::Bytes;
};

[[nodiscard]] std::int64_t protoValueCount(const ProtoValues& values, DType dtype);

/// The tensor whose elements are `parts`, one after another, in messages that `owner` holds. Throws if their size is
/// wrong. Where finding that out means reading them all, it waits for loading unless `countNow` is set.
[[nodiscard]] TensorEntry protoEntry(std::string_view name, DType dtype, const Shape& shape, const SharedStorage& owner,
                                     std::vector<ProtoValues> parts, bool countNow);

}  // namespace layoutscope
