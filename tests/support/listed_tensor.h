#pragma once

#include "core/io/listing.h"
#include "core/layout/tensor.h"

namespace layoutscope {

/// A checkpoint of one tensor, with no file.
inline std::shared_ptr<const Listing> listingOf(const Tensor& tensor) {
    TensorEntry entry{.name = "x", .dtype = tensor.dtype(), .shape = tensor.stored().shape};
    entry.layout = tensor.layout().text();
    entry.logicalShape = tensor.shape();
    entry.load = [tensor] { return tensor.stored(); };
    return std::make_shared<const Listing>(Listing{.tensors = {entry}});
}

}  // namespace layoutscope
