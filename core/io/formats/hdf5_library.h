#pragma once

// All use of libhdf5. It trusts its input, and one damaged file in a hundred crashes it or sends it round a loop, so
// it only runs in a child process.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/child_process.h"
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

/// As they pass between processes.
[[nodiscard]] std::string packedDatasets(const std::vector<Hdf5Dataset>& datasets);

/// Only in the child. The request's input is the whole file. With room for a result, this reads the dataset that the
/// argument names; without, it returns the root's attribute of that name, or with no argument packedDatasets().
///
/// A dataset is listed under each name that hard and soft links give it. A link back to a group that it lies in is
/// passed over, and one that leads nowhere or to another file is listed as unsupported.
[[nodiscard]] std::string answerWithHdf5(const ChildRequest& request);

/// Has a forked child answer. A program that must not fork defines this itself, and then does not link libhdf5.
[[nodiscard]] std::optional<std::string> askHdf5Child(const ChildRequest& request);

/// "it is damaged, or needs a newer HDF5 library than 1.10.8: `cause`".
[[noreturn]] void failInHdf5(std::string_view cause);

}  // namespace layoutscope
