#pragma once

#include <string>
#include <string_view>

namespace layoutscope::samples {

[[nodiscard]] std::string pngChunk(const std::string& type, const std::string& data);

struct PngSample {
    unsigned height = 1;
    unsigned width = 1;
    char bits = 8;
    char colourType = 0;  ///< 0 grey, 2 RGB, 3 palette, 4 grey and alpha, 6 RGBA.
    std::string rows;     ///< Each starts with its filter's number.
    std::string chunks;   ///< Those before the pixels.
    bool interlaced = false;
};
[[nodiscard]] std::string pngFile(const PngSample& sample);

/// 8 rows of 16 pixels at the best quality, of which the left half is `left`. A pixel of four bytes is CMYK as stored.
[[nodiscard]] std::string jpegFile(const std::string& left, const std::string& right, bool progressive = false,
                                   const std::string& exif = "");

/// EXIF's TIFF structure, with nothing but an orientation.
[[nodiscard]] std::string exifWith(char orientation);

[[nodiscard]] std::string gzipOf(std::string_view bytes);

}  // namespace layoutscope::samples
