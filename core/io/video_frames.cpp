#include "core/io/video_frames.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/pictures.h"
#include "core/layout/field_error.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

std::int64_t frameBytes(const FrameFormat& format, std::int64_t height, std::int64_t width) {
    const std::int64_t pairs = ceilDiv(width, 2);
    if (format.packing == FramePacking::Interleaved) return checkedMultiply(height, checkedMultiply(pairs, 4));
    return checkedMultiply(height, width) + checkedMultiply(ceilDiv(height, 2), pairs) * 2;
}

/// The shape of a common size of which the bytes are one frame; empty if there is none.
std::string commonFrameShape(const FrameFormat& format, std::int64_t byteCount) {
    constexpr auto kHeightsAndWidths = std::to_array<std::pair<int, int>>({{144, 176},
                                                                           {224, 224},
                                                                           {240, 320},
                                                                           {288, 352},
                                                                           {360, 640},
                                                                           {416, 416},
                                                                           {480, 640},
                                                                           {480, 720},
                                                                           {512, 512},
                                                                           {576, 720},
                                                                           {600, 800},
                                                                           {640, 640},
                                                                           {720, 1280},
                                                                           {768, 1024},
                                                                           {960, 1280},
                                                                           {1080, 1920},
                                                                           {1088, 1920},
                                                                           {1440, 2560},
                                                                           {2160, 3840}});
    for (const auto& [height, width] : kHeightsAndWidths) {
        if (frameBytes(format, height, width) == byteCount) return fmt::format("{},{},3", height, width);
    }
    return "";
}

/// In fixed point, with the three decimals that the standard's factors are usually given in.
void storeColour(int y, int u, int v, std::byte* rgb) {
    constexpr int kFractionBits = 20;
    constexpr auto fixed = [](double factor) { return static_cast<int>(factor * (1 << kFractionBits)); };
    const int grey = std::max(y - 16, 0) * fixed(1.164) + fixed(0.5);
    const std::array sums{grey + (v - 128) * fixed(1.596), grey - (v - 128) * fixed(0.813) - (u - 128) * fixed(0.391),
                          grey + (u - 128) * fixed(2.018)};
    for (const int sum : sums) *rgb++ = static_cast<std::byte>(std::clamp(sum >> kFractionBits, 0, 255));
}

/// Where the samples of one row start, and how far apart they are.
struct FrameRow {
    std::int64_t y = 0;
    std::int64_t u = 0;
    std::int64_t v = 0;
    int yStep = 1;
    int colourStep = 1;
};

FrameRow frameRowAt(const FrameFormat& format, std::int64_t height, std::int64_t width, std::int64_t row) {
    const std::int64_t pairs = ceilDiv(width, 2);
    const std::int64_t start = row * pairs * 4;
    if (format.packing == FramePacking::Interleaved) return {start, start + 1, start + 3, 2, 4};
    const int step = format.packing == FramePacking::PairedColours ? 2 : 1;
    const std::int64_t first = height * width + row / 2 * pairs * step;
    const std::int64_t second = first + (step == 2 ? 1 : ceilDiv(height, 2) * pairs);
    return {row * width, format.vFirst ? second : first, format.vFirst ? first : second, 1, step};
}

}  // namespace

const FrameFormat* findFrameFormat(std::string_view name) {
    const auto* found = std::ranges::find_if(
        kFrameFormats, [&](const FrameFormat& format) { return equalsIgnoringCase(name, format.name); });
    return found == kFrameFormats.end() ? nullptr : found;
}

Shape framesShape(const FrameFormat& format, const std::optional<Shape>& given, std::int64_t byteCount, bool partly) {
    const std::string common = commonFrameShape(format, byteCount);
    const auto refusal = [&](const std::string& cause) {
        return FieldError(Field::Shape, common.empty() ? cause : fmt::format("{}; {} would fit", cause, common),
                          common);
    };
    Shape shape = given.value_or(Shape{});
    if (shape.size() == 2) shape.push_back(3);
    const bool counted = shape.size() == 4;
    if (shape.size() == 3) shape.insert(shape.begin(), partly ? 1 : -1);
    if (shape.size() != 4 || shape[0] < -1 || shape[1] < 1 || shape[2] < 1 || shape[3] != 3)
        throw refusal(fmt::format("{} frames do not record their size, so give it as height,width,3", format.name));
    const std::int64_t each = blaming(Field::Shape, [&] { return frameBytes(format, shape[1], shape[2]); });
    if (shape[0] == -1) shape[0] = byteCount / each;
    if (shape[0] == 0 || shape[0] > byteCount / each || (!partly && shape[0] * each != byteCount)) {
        throw refusal(fmt::format("a frame of {} rows and {} columns takes {} bytes in {}, but there are {}", shape[1],
                                  shape[2], withThousands(each), format.name, withThousands(byteCount)));
    }
    if (shape[0] * shape[1] * shape[2] > kMaxPixels) {
        throw FieldError(Field::Offset,
                         fmt::format("its frames pass the limit of {} pixels; to read one, give an offset (0 will do)",
                                     withThousands(kMaxPixels)),
                         "0");
    }
    if (shape[0] == 1 && !counted) shape.erase(shape.begin());
    return shape;
}

StoredArray coloursOfFrames(const FrameFormat& format, std::string_view bytes, const Shape& shape) {
    const std::int64_t height = shape[shape.size() - 3];
    const std::int64_t width = shape[shape.size() - 2];
    const auto colours = std::make_shared<SpillBuffer>(elementCount(shape));
    std::byte* pixel = colours->writable().data();
    for (std::int64_t row = 0; row < elementCount(shape) / 3 / width; ++row) {
        const auto* frame =
            reinterpret_cast<const std::uint8_t*>(bytes.data()) + row / height * frameBytes(format, height, width);
        const FrameRow at = frameRowAt(format, height, width, row % height);
        for (std::int64_t x = 0; x < width; ++x, pixel += 3) {
            storeColour(frame[at.y + x * at.yStep], frame[at.u + x / 2 * at.colourStep],
                        frame[at.v + x / 2 * at.colourStep], pixel);
        }
    }
    return {.storage = colours, .shape = shape};
}

}  // namespace layoutscope
