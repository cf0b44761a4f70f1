#include "core/analysis/search/changes/picture_shape.h"

namespace layoutscope {

std::optional<PictureShape> PictureShape::of(const Shape& shape) {
    constexpr std::int64_t kLeastSide = 8;
    const std::size_t rank = shape.size();
    if (rank < 2 || rank > 4) return std::nullopt;
    for (const bool last : {false, true}) {
        if (last && rank == 2) break;
        const std::size_t down = rank - (last ? 3 : 2);
        const std::int64_t channels = rank == 2 ? 1 : shape[last ? rank - 1 : rank - 3];
        const PictureShape picture{rank, last, rank == 4 ? shape[0] : 1, channels, shape[down], shape[down + 1]};
        if ((channels == 1 || channels == 3 || channels == 4) && picture.height >= kLeastSide &&
            picture.width >= kLeastSide && picture.images > 0)
            return picture;
    }
    return std::nullopt;
}

Shape PictureShape::shape() const {
    const Shape all = channelsLast ? Shape{images, height, width, channels} : Shape{images, channels, height, width};
    return {all.end() - static_cast<std::ptrdiff_t>(rank), all.end()};
}

std::int64_t PictureShape::positionOf(const Pixel& pixel) const {
    const std::int64_t inPlane = pixel.row * width + pixel.column;
    return pixel.image * channels * height * width +
           (channelsLast ? inPlane * channels + pixel.channel : pixel.channel * height * width + inPlane);
}

PictureShape::Pixel PictureShape::pixelAt(std::int64_t position) const {
    const std::int64_t plane = height * width;
    const std::int64_t inImage = position % (channels * plane);
    const std::int64_t inPlane = channelsLast ? inImage / channels : inImage % plane;
    return {position / (channels * plane), channelsLast ? inImage % channels : inImage / plane, inPlane / width,
            inPlane % width};
}

}  // namespace layoutscope
