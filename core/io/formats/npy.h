#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/io/reader.h"

namespace layoutscope {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What a NumPy type string such as `<f4` means.
struct NumPyType {
    DType dtype = DType::UInt8;
    bool bigEndian = false;
    bool unnamed = false;  ///< One byte an element, of a type that only the user knows.
    std::string note;
    std::string unsupported;
};

[[nodiscard]] NumPyType parseNumPyType(std::string_view descr);

/// An array as a .npy header or a pickle describes it.
struct NumPyArray {
    NumPyType type;
    Shape shape;
    bool fortranOrder = false;

    [[nodiscard]] std::int64_t dataBytes() const { return elementCount(shape) * unpackedBytesOf(type.dtype); }
    /// The array over `data`. Throws if that is too short.
    [[nodiscard]] StoredArray over(SharedStorage data) const;
    /// `load` gives the array's bytes: at once if there is no `encoding`, else on demand.
    [[nodiscard]] TensorEntry entry(std::string_view name, const std::string& encoding,
                                    const std::function<SharedStorage()>& load) const;
};

/// So many bytes are enough for npyHeaderBytes().
inline constexpr std::int64_t kNpyPreambleBytes = 12;
/// The length of everything before the data.
[[nodiscard]] std::int64_t npyHeaderBytes(std::string_view start);

/// Reads the header and leaves the reader at the data.
[[nodiscard]] NumPyArray readNpyHeader(ByteReader& reader);

/// The header of a file with these elements. A type that NumPy lacks is written as void, with its name in a comment.
[[nodiscard]] std::string npyHeader(DType dtype, const Shape& shape);

}  // namespace layoutscope
