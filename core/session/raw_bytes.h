#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/io/description.h"
#include "core/io/listing.h"

namespace layoutscope {

/// How a description divides an entry's bytes, whether or not they suffice.
class RawBytes {
public:
    /// Empty if the description cannot be read. `inferred` stands in for a logical shape that is missing or has a -1.
    [[nodiscard]] static std::optional<RawBytes> of(const TensorEntry& entry, const InputDescription& description,
                                                    const std::optional<Shape>& inferred = {});

    std::int64_t total = 0;
    std::int64_t skipped = 0;  ///< Before the first element.
    std::int64_t used = 0;
    std::int64_t gaps = 0;  ///< Between the elements.
    std::int64_t leftOver = 0;
    std::int64_t missing = 0;
    std::int64_t elementBytes = 1;

    /// From the start of one row to the next. A row is an image's: with a few channels last, it holds them too.
    struct Pitch {
        std::int64_t bytes = 0;
        std::int64_t denseBytes = 0;
        std::int64_t largestBytes = 0;  ///< That the entry has room for; at least denseBytes.
    };
    std::optional<Pitch> pitch;  ///< Empty for fewer than two axes.

    /// The strides, as they are typed, that put rows `pitchBytes` apart, rounded up to whole elements. @pre pitch.
    [[nodiscard]] std::string stridesFor(std::int64_t pitchBytes) const;

private:
    RawBytes(const TensorEntry& entry, const InputDescription& description, const std::optional<Shape>& inferred);

    DType m_dtype = DType::UInt8;
    Shape m_shape;  ///< The device shape.
    std::size_t m_rowAxis = 0;
};

}  // namespace layoutscope
