#include "tests/support/picture_samples.h"

// clang-format off: libjpeg's header needs the one before it.
#include <cstdio>
#include <jpeglib.h>
#include <zlib.h>
// clang-format on

#include <algorithm>
#include <cstdlib>

#include "tests/support/sample_files.h"

namespace layoutscope::samples {
namespace {

std::string bigEndian32(std::size_t value) {
    std::string bytes = u32(static_cast<std::uint32_t>(value));
    std::ranges::reverse(bytes);
    return bytes;
}

std::uint32_t crcOf(std::string_view bytes) {
    return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Two bytes of header, the deflated bytes, and four of checksum.
std::string zlibStream(std::string_view bytes) {
    uLongf size = compressBound(bytes.size());
    std::string stream(size, '\0');
    compress(reinterpret_cast<Bytef*>(stream.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
             bytes.size());
    return stream.substr(0, size);
}

}  // namespace

std::string pngChunk(const std::string& type, const std::string& data) {
    return bigEndian32(data.size()) + type + data + bigEndian32(crcOf(type + data));
}

std::string pngFile(const PngSample& sample) {
    const std::string kind{sample.bits, sample.colourType, 0, 0, static_cast<char>(sample.interlaced)};
    return "\x89PNG\r\n\x1A\n" + pngChunk("IHDR", bigEndian32(sample.width) + bigEndian32(sample.height) + kind) +
           sample.chunks + pngChunk("IDAT", zlibStream(sample.rows)) + pngChunk("IEND", "");
}

std::string jpegFile(const std::string& left, const std::string& right, bool progressive, const std::string& exif) {
    jpeg_error_mgr errors{};
    jpeg_compress_struct jpeg{};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_height = 8;
    jpeg.image_width = 16;
    jpeg.input_components = static_cast<int>(left.size());
    jpeg.in_color_space = left.size() == 1 ? JCS_GRAYSCALE : left.size() == 3 ? JCS_RGB : JCS_CMYK;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
    if (progressive) jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    const std::string marker = std::string("Exif\0\0", 6) + exif;
    if (!exif.empty()) {
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                          static_cast<unsigned>(marker.size()));
    }
    std::string pixels;
    for (unsigned x = 0; x < jpeg.image_width; ++x) pixels += x < jpeg.image_width / 2 ? left : right;
    auto* row = reinterpret_cast<JSAMPROW>(pixels.data());
    while (jpeg.next_scanline < jpeg.image_height) jpeg_write_scanlines(&jpeg, &row, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    std::string file(reinterpret_cast<const char*>(bytes), size);
    std::free(bytes);
    return file;
}

std::string exifWith(char orientation) {
    return std::string("MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", 19) + orientation + std::string(6, '\0');
}

std::string gzipOf(std::string_view bytes) {
    const std::string stream = zlibStream(bytes);
    return std::string("\x1F\x8B\x08\0\0\0\0\0\0\x03", 10) + stream.substr(2, stream.size() - 6) + u32(crcOf(bytes)) +
           u32(static_cast<std::uint32_t>(bytes.size()));
}

}  // namespace layoutscope::samples
