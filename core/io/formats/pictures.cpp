// PNG, JPEG and video frames, as rows, columns and channels. A grey picture has no axis of channels.
//
// Both libraries report a failure through a function that must not return. Ours throw, and the decoders clean up.

#include "core/io/formats/pictures.h"

// clang-format off: libjpeg's headers need those before them.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
#include <png.h>
// clang-format on

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/readers.h"
#include "core/io/video_frames.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

constexpr std::string_view kExifMark{"Exif\0\0", 6};

struct PictureHeader {
    std::int64_t height = 0;
    std::int64_t width = 0;
    std::int64_t channels = 1;
    DType dtype = DType::UInt8;
    std::string encoding;
    std::string note;
    int orientation = 1;  ///< As in EXIF.
};

void checkPixels(std::int64_t height, std::int64_t width) {
    if (height * width > kMaxPixels)
        fail("it has {} rows of {} pixels, which is past the limit of {} pixels", height, width,
             withThousands(kMaxPixels));
}

/// From the first directory of EXIF's TIFF structure. Viewers take anything that is damaged as upright.
int orientationIn(std::string_view tiff) {
    constexpr std::uint16_t kOrientationTag = 0x0112;
    constexpr std::size_t kEntryBytes = 12;
    const auto readerAt = [&](std::size_t offset) {
        ByteReader reader(tiff.substr(std::min(offset, tiff.size())));
        reader.setBigEndian(tiff.starts_with("MM"));
        return reader;
    };
    try {
        const std::size_t directory = readerAt(4).read<std::uint32_t>();
        for (std::size_t entry = 0; entry < readerAt(directory).read<std::uint16_t>(); ++entry) {
            const std::size_t at = directory + 2 + entry * kEntryBytes;
            if (readerAt(at).read<std::uint16_t>() != kOrientationTag) continue;
            const int orientation = readerAt(at + 8).read<std::uint16_t>();
            return orientation >= 1 && orientation <= 8 ? orientation : 1;
        }
    } catch (const CutOff&) {
        return 1;
    }
    return 1;
}

/// The view of row-major pixels that stands upright.
StoredArray uprightView(const PictureHeader& header, SharedStorage pixels) {
    StoredArray view{.storage = std::move(pixels),
                     .dtype = header.dtype,
                     .shape = {header.height, header.width, header.channels},
                     .bigEndian = header.dtype == DType::UInt16};
    view.strideElems = denseStrides(view.shape);
    const int turn = header.orientation;
    const std::array isReversed{turn == 3 || turn == 4 || turn == 6 || turn == 7,
                                turn == 2 || turn == 3 || turn == 7 || turn == 8};
    for (std::size_t axis = 0; axis < isReversed.size(); ++axis) {
        if (!isReversed[axis]) continue;
        view.offsetBytes += bytesFor(view.dtype, (view.shape[axis] - 1) * view.strideElems[axis]);
        view.strideElems[axis] = -view.strideElems[axis];
    }
    if (turn >= 5) {
        std::swap(view.shape[0], view.shape[1]);
        std::swap(view.strideElems[0], view.strideElems[1]);
    }
    view.shape.resize(header.channels == 1 ? 2 : 3);
    view.strideElems.resize(turn == 1 ? 0 : view.shape.size());
    return view;
}

/// Empty if there is none. ImageMagick writes it after the pixels, where libpng would find it only by decoding them.
std::string_view exifOfPng(std::string_view bytes) {
    constexpr std::size_t kSignatureBytes = 8;
    ByteReader reader(bytes.substr(kSignatureBytes));
    reader.setBigEndian(true);
    try {
        for (;;) {
            const auto size = reader.read<std::uint32_t>();
            const std::string_view type = reader.take(4);
            if (type == "IEND") return {};
            const std::string_view data = reader.take(size);
            if (type == "eXIf") return data.substr(data.starts_with(kExifMark) ? kExifMark.size() : 0);
            reader.take(4);  // The checksum.
        }
    } catch (const CutOff&) {
        return {};  // Reading the pixels reports it.
    }
}

class PngDecoder {
public:
    explicit PngDecoder(std::string_view bytes) : m_bytes(bytes) {
        const auto onError = [](png_structp, const char* message) { fail("its PNG data is damaged: {}", message); };
        m_png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, onError, [](png_structp, const char*) {});
        m_info = png_create_info_struct(m_png);
        png_set_read_fn(m_png, &m_bytes, [](png_structp png, png_bytep into, std::size_t count) {
            ByteReader& reader = *static_cast<ByteReader*>(png_get_io_ptr(png));
            reader.take(count, "the picture").copy(reinterpret_cast<char*>(into), count);
            // The library would allocate whatever length a chunk claims.
            if ((png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0)
                ByteReader(reader).take(png_get_uint_32(into), "the picture");
        });
    }
    PngDecoder(const PngDecoder&) = delete;
    PngDecoder& operator=(const PngDecoder&) = delete;
    ~PngDecoder() { png_destroy_read_struct(&m_png, &m_info, nullptr); }

    PictureHeader readHeader() {
        if (m_info == nullptr) throw std::bad_alloc();
        // Text and profiles may be compressed too, and nothing here needs them.
        png_set_keep_unknown_chunks(m_png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
        const std::string_view file = m_bytes.rest();
        png_read_info(m_png, m_info);
        PictureHeader header{png_get_image_height(m_png, m_info), png_get_image_width(m_png, m_info)};
        checkPixels(header.height, header.width);
        const int bits = png_get_bit_depth(m_png, m_info);
        if (png_get_color_type(m_png, m_info) == PNG_COLOR_TYPE_PALETTE) {
            png_set_palette_to_rgb(m_png);
            header.note = "it has a palette, and is read as the colours, not as their indices";
        } else if (bits == 1) {
            png_set_packing(m_png);
            header.dtype = DType::Bool;
        } else if (bits < 8) {
            png_set_expand_gray_1_2_4_to_8(m_png);
        } else if (bits == 16) {
            header.dtype = DType::UInt16;
        }
        m_passes = png_set_interlace_handling(m_png);
        png_read_update_info(m_png, m_info);
        header.channels = png_get_channels(m_png, m_info);
        header.encoding = "PNG";
        header.orientation = orientationIn(exifOfPng(file));
        return header;
    }

    void readRows(std::span<std::byte> pixels, std::size_t rowBytes) {
        for (int pass = 0; pass < m_passes; ++pass) {
            for (std::size_t at = 0; at < pixels.size(); at += rowBytes)
                png_read_row(m_png, reinterpret_cast<png_bytep>(&pixels[at]), nullptr);
        }
        png_read_end(m_png, nullptr);
    }

private:
    ByteReader m_bytes;
    png_structp m_png = nullptr;
    png_infop m_info = nullptr;
    int m_passes = 1;
};

class JpegDecoder {
public:
    explicit JpegDecoder(std::string_view bytes) : m_bytes(bytes) {
        m_jpeg.err = jpeg_std_error(&m_errors);
        m_errors.error_exit = failWithMessage;
        // With a warning, the library makes up the pixels that it lacks. These few leave them as they are.
        m_errors.emit_message = [](j_common_ptr jpeg, int level) {
            const int code = jpeg->err->msg_code;
            if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
                failWithMessage(jpeg);
        };
        jpeg_create_decompress(&m_jpeg);
        m_progress.progress_monitor = [](j_common_ptr jpeg) {
            if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans)
                fail("it is past the limit of {} scans for a JPEG", kMaxScans);
        };
        m_jpeg.progress = &m_progress;
    }
    JpegDecoder(const JpegDecoder&) = delete;
    JpegDecoder& operator=(const JpegDecoder&) = delete;
    ~JpegDecoder() { jpeg_destroy_decompress(&m_jpeg); }

    PictureHeader readHeader() {
        constexpr unsigned kLongestMarker = 0xFFFF;
        jpeg_mem_src(&m_jpeg, reinterpret_cast<const unsigned char*>(m_bytes.data()), m_bytes.size());
        jpeg_save_markers(&m_jpeg, JPEG_APP0 + 1, kLongestMarker);
        jpeg_read_header(&m_jpeg, TRUE);
        checkPixels(m_jpeg.image_height, m_jpeg.image_width);
        PictureHeader header{m_jpeg.image_height, m_jpeg.image_width, isInk() ? 3 : m_jpeg.num_components};
        header.encoding = "JPEG";
        if (isInk()) header.note = "its CMYK is turned into RGB, without a colour profile";
        for (jpeg_saved_marker_ptr marker = m_jpeg.marker_list; marker != nullptr; marker = marker->next) {
            const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
            if (data.starts_with(kExifMark)) header.orientation = orientationIn(data.substr(kExifMark.size()));
        }
        return header;
    }

    void readRows(std::span<std::byte> pixels, std::size_t rowBytes) {
        jpeg_start_decompress(&m_jpeg);
        std::vector<JSAMPLE> inks(isInk() ? rowBytes / 3 * 4 : 0);
        for (std::size_t at = 0; at < pixels.size(); at += rowBytes) {
            JSAMPROW row = isInk() ? inks.data() : reinterpret_cast<JSAMPROW>(&pixels[at]);
            jpeg_read_scanlines(&m_jpeg, &row, 1);
            // Each ink is stored as the light that it lets through.
            for (std::size_t i = 0; isInk() && i < rowBytes; ++i) {
                const int black = inks[i / 3 * 4 + 3];
                pixels[at + i] = static_cast<std::byte>((inks[i / 3 * 4 + i % 3] * black + 127) / 255);
            }
        }
    }

private:
    /// Each scan of a progressive picture is a pass over all of it. Encoders write about ten.
    static constexpr int kMaxScans = 100;

    [[noreturn]] static void failWithMessage(j_common_ptr jpeg) {
        if (jpeg->err->msg_code == JWRN_JPEG_EOF) throw CutOff("its JPEG data does not come to an end");
        std::array<char, JMSG_LENGTH_MAX> message{};
        jpeg->err->format_message(jpeg, message.data());
        fail("its JPEG data is damaged or of a rare kind: {}", message.data());
    }

    [[nodiscard]] bool isInk() const { return m_jpeg.out_color_space == JCS_CMYK; }

    std::string_view m_bytes;
    jpeg_decompress_struct m_jpeg{};
    jpeg_error_mgr m_errors{};
    jpeg_progress_mgr m_progress{};
};

template <typename Decoder>
void listPicture(const SourceFile& file, Listing& listing) {
    const PictureHeader listed = Decoder(file.bytes).readHeader();
    TensorEntry entry = decodedEntry("", listed.dtype, uprightView(listed, nullptr).shape, listed.encoding, [file] {
        file.storage->checkIntact();
        Decoder decoder(file.bytes);
        const PictureHeader header = decoder.readHeader();
        const std::int64_t rowBytes = bytesFor(header.dtype, header.width * header.channels);
        const auto pixels = std::make_shared<SpillBuffer>(header.height * rowBytes);
        decoder.readRows(pixels->writable(), rowBytes);
        file.storage->checkIntact();
        return densified(uprightView(header, pixels));
    });
    if (listed.channels > 1) entry.layoutLabel = kPictureLabel;
    entry.note = listed.note;
    if (listed.orientation != 1) {
        addNote(entry, fmt::format("it is turned upright by its EXIF orientation {}, as OpenCV's imread does and "
                                   "Pillow's Image.open does not",
                                   listed.orientation));
    }
    addEntry(listing, std::move(entry));
}

Match matchPng(const SourceFile& file) {
    return file.bytes.starts_with("\x89PNG\r\n\x1A\n") ? Match::Certain : Match::No;
}

/// Its mark is short, so raw bytes may have it too.
Match matchJpeg(const SourceFile& file) {
    if (!file.bytes.starts_with("\xFF\xD8\xFF")) return Match::No;
    const std::string_view kind = file.bytes.substr(std::min<std::size_t>(6, file.bytes.size()), 4);
    const bool isSure = kind == "JFIF" || kind == "Exif" || hasExtensionOf(kJpegReader.format, file.path.native());
    return isSure ? Match::Certain : Match::Maybe;
}

/// [288, 352] for "foreman_352x288.yuv", as video tools write it. Empty if the name has no size.
std::optional<Shape> sizeInName(std::string_view name) {
    for (std::size_t x = name.find('x'); x != std::string_view::npos; x = name.find('x', x + 1)) {
        const std::size_t begin = name.substr(0, x).find_last_not_of("0123456789") + 1;
        const std::size_t end = name.find_first_not_of("0123456789", x + 1);
        const auto width = parseInteger(name.substr(begin, x - begin));
        const auto height = parseInteger(name.substr(x + 1, end - x - 1));
        if (width > 1 && height > 1) return Shape{*height, *width};
    }
    return std::nullopt;
}

/// Raw bytes with the name of their format, which readTensor() turns into colours.
void listFrames(const SourceFile& file, Listing& listing) {
    kRawReader.list(file, listing);
    const std::string name = toLower(file.path.filename().native());
    const FrameFormat* format = findFrameFormat(listing.format);
    TensorEntry& entry = listing.tensors.front();
    entry.layoutLabel = format->name;
    if (name.ends_with(".yuv") && format->name == "I420")
        entry.note = "a .yuv file does not say how its colours lie; if they look wrong, give the format nv12 or nv21";
    const std::optional<Shape> size = sizeInName(name);
    try {
        if (size) entry.logicalShape = framesShape(*format, size, std::ssize(file.bytes), false);
    } catch (const Error& error) {
        addNote(entry, fmt::format("the size in its name is not used: {}", error.what()));
    }
}

/// By its extension, or as in "camera_nv12.yuv".
template <const Reader& Own>
Match matchFrames(const SourceFile& file) {
    std::string name = toLower(file.path.filename().native());
    if (const std::size_t at = name.find("yuy2"); at != std::string::npos) name.replace(at, 4, "yuyv");
    const auto* named = std::ranges::find_if(kFrameFormats, [&](const FrameFormat& format) {
        return name.ends_with(".yuv") && name.find(toLower(format.name)) != std::string::npos;
    });
    const bool isOwn =
        named != kFrameFormats.end() ? named == findFrameFormat(Own.format.name) : hasExtensionOf(Own.format, name);
    return isOwn ? Match::Certain : Match::No;
}

}  // namespace

const Reader kPngReader{{"png", "PNG", "*.png"}, matchPng, listPicture<PngDecoder>};
const Reader kJpegReader{{"jpeg", "JPEG", "*.jpg *.jpeg"}, matchJpeg, listPicture<JpegDecoder>};
const Reader kNv12Reader{{"nv12", "NV12 frames", "*.nv12"}, matchFrames<kNv12Reader>, listFrames};
const Reader kNv21Reader{{"nv21", "NV21 frames", "*.nv21"}, matchFrames<kNv21Reader>, listFrames};
const Reader kI420Reader{{"i420", "I420 frames", "*.i420 *.yuv"}, matchFrames<kI420Reader>, listFrames};
const Reader kYuyvReader{{"yuyv", "YUYV frames", "*.yuyv *.yuy2"}, matchFrames<kYuyvReader>, listFrames};

}  // namespace layoutscope
