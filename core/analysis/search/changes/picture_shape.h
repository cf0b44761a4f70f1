#pragma once

#include <optional>

#include "core/tensor/shape.h"

namespace layoutscope {

/// A tensor that is shaped like pictures of 1, 3 or 4 channels.
struct PictureShape {
    struct Pixel {
        std::int64_t image = 0;
        std::int64_t channel = 0;
        std::int64_t row = 0;
        std::int64_t column = 0;
    };

    /// Empty for any other shape.
    [[nodiscard]] static std::optional<PictureShape> of(const Shape& shape);

    [[nodiscard]] Shape shape() const;
    [[nodiscard]] std::int64_t positionOf(const Pixel& pixel) const;
    [[nodiscard]] Pixel pixelAt(std::int64_t position) const;

    std::size_t rank = 2;
    bool channelsLast = false;
    std::int64_t images = 1;
    std::int64_t channels = 1;
    std::int64_t height = 0;
    std::int64_t width = 0;
};

}  // namespace layoutscope
