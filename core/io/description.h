#pragma once

#include <string>

namespace layoutscope {

/// What the user says about an input, as typed. An empty field leaves the matter to the file.
struct InputDescription {
    std::string tensor;
    std::string dtype;      ///< Any spelling that parseDType() takes.
    std::string shape;      ///< The logical shape; one -1 is inferred.
    std::string from;       ///< The layout of the stored elements.
    std::string offset;     ///< Bytes to skip, in decimal or 0x hexadecimal.
    std::string strides;    ///< In elements.
    std::string byteOrder;  ///< `little` or `big`.
    std::string format;     ///< A FileFormat's name, in place of detection.

    friend bool operator==(const InputDescription&, const InputDescription&) = default;
};

}  // namespace layoutscope
