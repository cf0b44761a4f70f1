#pragma once

#include <string>
#include <vector>

#include "core/io/description.h"
#include "core/io/listing.h"
#include "core/layout/field_error.h"
#include "core/layout/tensor.h"

namespace layoutscope {

struct Input {
    Tensor tensor;
    std::vector<std::string> notes;  ///< To show with it: guesses, and bytes that were left over.
};

/// The entry's elements, read as the user describes them. The window and the command line both come through here.
/// `tensor` and `format` of the description are for findTensor() and openListing(), and are not used.
///
/// Throws a FieldError when the description is wrong or lacks something: a raw entry needs a dtype, and a padded
/// layout needs the logical shape (the error then suggests the largest that fits, and `from = "plain"` shows the
/// entry as stored). Missing bytes are an error. So are spare bytes, unless an offset or strides say that only a part
/// is meant; then they are a note. Throws a plain Error if the file is at fault. An encoded entry is decoded here,
/// which can take seconds, but only once while any Tensor of it lives.
[[nodiscard]] Input readTensor(const TensorEntry& entry, const InputDescription& description = {});

/// A number of bytes, in decimal or 0x hexadecimal. Throws on anything else.
[[nodiscard]] std::int64_t parseOffset(std::string_view text);

}  // namespace layoutscope
