#include "core/io/compression.h"

#include <zlib.h>

#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/field_error.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

using namespace std::string_view_literals;

struct Packer {
    std::string_view name;
    std::string_view extension;
    std::string_view magic;  ///< Empty if it has none that raw bytes would not often have too.
    std::size_t magicAt = 0;
};

constexpr auto kPackers = std::to_array<Packer>({{"gzip", ".gz", ""},
                                                 {"zstd", ".zst", "\x28\xB5\x2F\xFD"},
                                                 {"xz", ".xz", "\xFD\x37zXZ\0"sv},
                                                 {"bzip2", ".bz2", "1AY&SY", 4},
                                                 {"lz4", ".lz4", "\x04\x22\x4D\x18"},
                                                 {"7-Zip", ".7z", "7z\xBC\xAF\x27\x1C"},
                                                 {"RAR", ".rar", "Rar!\x1A\x07"},
                                                 {"tar", ".tar", "ustar", 257},
                                                 {"lzma", ".lzma", ""},
                                                 {"Brotli", ".br", ""}});

const Packer* packerNamedBy(const std::filesystem::path& path) {
    const auto* found = std::ranges::find(kPackers, toLower(path.extension().native()), &Packer::extension);
    return found == kPackers.end() ? nullptr : found;
}

/// What the file's end says, which is only a hint: it counts the last member, and only up to 2^32.
std::int64_t statedSize(std::string_view bytes) {
    constexpr std::int64_t kBestDeflateRatio = 1032;
    const auto stated = ByteReader(bytes.substr(bytes.size() - sizeof(std::uint32_t))).read<std::uint32_t>();
    return std::min<std::int64_t>(stated, std::ssize(bytes) * kBestDeflateRatio);
}

SharedStorage inflateMembers(std::string_view rest, std::int64_t limitBytes) {
    constexpr int kGzipOnly = MAX_WBITS + 16;
    constexpr std::size_t kStepBytes = 1 << 18;
    z_stream stream{};
    if (inflateInit2(&stream, kGzipOnly) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanUp(&stream, inflateEnd);
    // With a byte to spare, in which a stream that goes on shows.
    auto whole = std::make_shared<SpillBuffer>(std::min(statedSize(rest), limitBytes) + 1);
    std::int64_t made = 0;
    for (;;) {
        if (made == std::ssize(whole->bytes())) {
            const auto filled = std::exchange(whole, std::make_shared<SpillBuffer>(std::min(2 * made, limitBytes) + 1));
            std::ranges::copy(filled->bytes(), whole->writable().begin());
        }
        const std::size_t offered = std::min(rest.size(), kStepBytes);
        const std::size_t room = std::min(whole->bytes().size() - made, kStepBytes);
        stream.next_in = const_cast<Bytef*>(reinterpret_cast<const Bytef*>(rest.data()));  // zlib only reads it.
        stream.avail_in = static_cast<uInt>(offered);
        stream.next_out = reinterpret_cast<Bytef*>(whole->writable().data() + made);
        stream.avail_out = static_cast<uInt>(room);
        const int status = inflate(&stream, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR) throw CutOff("its gzip stream does not come to an end");
        if (status != Z_OK && status != Z_STREAM_END) {
            fail("its gzip stream is damaged: {}", stream.msg != nullptr ? stream.msg : zError(status));
        }
        made += static_cast<std::int64_t>(room - stream.avail_out);
        if (made > limitBytes) {
            fail("it inflates past the limit of {} bytes for a gzip file; unpack it with gunzip first",
                 withThousands(limitBytes));
        }
        rest.remove_prefix(offered - stream.avail_in);
        if (status != Z_STREAM_END) continue;
        // Members may follow one another, and zeros may pad the last.
        if (rest.find_first_not_of('\0') == std::string_view::npos)
            return sliceOf(whole, viewOf(whole->bytes().first(made)));
        inflateReset(&stream);
    }
}

}  // namespace

bool isGzip(std::string_view bytes) {
    // A safetensors header's length can start like the magic number, but its brace lies where the level does.
    constexpr std::size_t kLevelAt = 8;
    constexpr std::uint8_t kHighestLevel = 4;
    return bytes.starts_with("\x1F\x8B\x08") && bytes.size() > kLevelAt &&
           static_cast<std::uint8_t>(bytes[kLevelAt]) <= kHighestLevel;
}

SourceFile inflated(const SourceFile& file, std::int64_t limitBytes) {
    SharedStorage storage = inflateMembers(file.bytes, limitBytes);
    file.storage->checkIntact();
    const std::string_view bytes = viewOf(storage->bytes());
    return {.path = unpackedName(file.path), .storage = std::move(storage), .bytes = bytes};
}

void rejectPackedContent(std::string_view bytes) {
    if (isGzip(bytes))
        throw FieldError(Field::Format, "it is compressed with gzip more than once; unpack it first", "raw");
    for (const Packer& packer : kPackers) {
        if (packer.magic.empty() || !bytes.substr(std::min(packer.magicAt, bytes.size())).starts_with(packer.magic))
            continue;
        throw FieldError(
            Field::Format,
            fmt::format("it is compressed or archived with {}, which is not read; unpack it first", packer.name),
            "raw");
    }
}

void rejectPackedName(const std::filesystem::path& path) {
    const Packer* packer = packerNamedBy(path);
    if (packer == nullptr) return;
    throw FieldError(
        Field::Format,
        fmt::format(
            "its name says that it is compressed or archived with {}, but it cannot be read as such; unpack it first",
            packer->name),
        "raw");
}

std::filesystem::path unpackedName(const std::filesystem::path& path) {
    return packerNamedBy(path) != nullptr ? std::filesystem::path(path).replace_extension() : path;
}

}  // namespace layoutscope
