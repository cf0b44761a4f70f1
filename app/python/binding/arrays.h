#pragma once

// Tensors cross between Python and the core here, by DLPack or the buffer protocol, and are never copied.

#include <nanobind/nanobind.h>

#include <optional>
#include <string>

#include "core/convert/cuda/card_bytes.h"
#include "core/io/listing.h"
#include "core/layout/tensor.h"

namespace layoutscope::python {

/// Elements that Python owns. Each call borrows them anew, so no backend takes them for those of an earlier call.
struct BorrowedArray {
    /// `type` replaces the source's own, which must have its width: a dtype's name, or a NumPy type string such as
    /// `>f4`. A name may start with `>` too. `packed` says that the source's bytes each hold two 4-bit elements. Needs
    /// the GIL.
    BorrowedArray(nanobind::handle source, const std::string& type, bool packed);

    TensorEntry entry;
    std::shared_ptr<const Storage> storage;
    std::optional<gpu::CardBytes> card;  ///< Set if they lie on one.
    int cardNumber = 0;
};

/// A result that nothing else refers to, so Python may write to it.
struct MadeArray {
    /// An object with `__dlpack__` and, on the host, the buffer protocol. Unless `typed`, its elements are signed
    /// integers with the same bits. 4-bit elements come as flat bytes, two to each. Needs the GIL.
    [[nodiscard]] nanobind::object exported(bool typed) const;

    std::shared_ptr<const Storage> owner;
    const std::byte* data = nullptr;
    DType dtype = DType::UInt8;
    Shape shape;
    std::optional<int> cardNumber;
};

/// @pre The tensor is dense, on the host.
[[nodiscard]] MadeArray madeArrayOf(const Tensor& tensor);

}  // namespace layoutscope::python
