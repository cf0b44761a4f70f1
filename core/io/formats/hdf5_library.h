#pragma once

// All use of libhdf5. It trusts its input, and one damaged file in a hundred crashes it or sends it round a loop, so
// these are only called through runInChildProcess(). `image` is the whole file.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

struct Hdf5Dataset {
    /// Plain bytes, so that they can pass between processes.
    struct Facts {
        DType dtype = DType::UInt8;
        bool bigEndian = false;
        bool chunked = false;
        bool inPlace = false;  ///< The elements lie in the image as they are, at offsetBytes.
        std::uint64_t offsetBytes = 0;
    };

    std::string name;
    Shape shape;
    std::string unsupported;  ///< Why it cannot be read; empty if it can.
    Facts facts;
};

/// A dataset is listed under each name that hard and soft links give it. A link back to a group that it lies in is
/// passed over, and one that leads nowhere or to another file is listed as unsupported.
[[nodiscard]] std::vector<Hdf5Dataset> listHdf5Datasets(std::string_view image);

/// @pre `out` is zeroed, since chunks that were never written may be left untouched.
void readHdf5Dataset(std::string_view image, const std::string& name, std::span<std::byte> out);

/// "it is damaged, or needs a newer HDF5 library than 1.10.8: `cause`".
[[noreturn]] void failInHdf5(std::string_view cause);

}  // namespace layoutscope
