#include "core/io/formats/zip_archive.h"

#include <zip.h>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/checksum.h"
#include "core/io/names.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {

ZipArchive::ZipArchive(const SourceFile& file, ZeroCrc zeroCrc)
    : m_fileName(validUtf8(file.path.native())), m_storage(file.storage), m_archive(nullptr, zip_discard) {
    zip_error_t error;
    zip_error_init(&error);
    m_source = zip_source_buffer_create(file.bytes.data(), file.bytes.size(), 0, &error);
    if (m_source != nullptr) m_archive.reset(zip_open_from_source(m_source, ZIP_RDONLY, &error));
    const int code = zip_error_code_zip(&error);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    if (m_archive == nullptr) {
        zip_source_free(m_source);
        if (code == ZIP_ER_NOZIP && file.bytes.starts_with(kZipMagic)) {
            throw CutOff("it starts as a zip archive, but lacks the directory that ends one");
        }
        fail("it cannot be read as a zip archive: {}", cause);
    }
    const zip_int64_t count = zip_get_num_entries(m_archive.get(), 0);
    for (zip_int64_t index = 0; index < count; ++index) {
        zip_stat_t status;
        zip_stat_init(&status);
        if (zip_stat_index(m_archive.get(), index, 0, &status) != 0) {
            fail("it cannot be read as a zip archive: {}", zip_strerror(m_archive.get()));
        }
        const std::string name = status.name != nullptr ? status.name : "";
        if (status.comp_method == ZIP_CM_STORE && status.encryption_method == ZIP_EM_NONE &&
            status.size != status.comp_size) {
            fail("the member {} is damaged: it has two different sizes", excerpt(name));
        }
        m_members.push_back({.name = name,
                             .index = static_cast<std::uint64_t>(index),
                             .sizeBytes = static_cast<std::int64_t>(std::min<std::uint64_t>(status.size, kMaxSize)),
                             .compressed = status.comp_method != ZIP_CM_STORE});
        if (status.crc != 0 || zeroCrc == ZeroCrc::IsAChecksum) m_members.back().crc = status.crc;
    }
    m_inPlace.resize(m_members.size());
}

const ZipArchive::Member* ZipArchive::find(const std::string& name) const {
    const std::scoped_lock lock(m_mutex);
    const zip_int64_t index = zip_name_locate(m_archive.get(), name.c_str(), 0);
    return index < 0 ? nullptr : &m_members[index];
}

SharedStorage ZipArchive::contents(const Member& member) const {
    const std::scoped_lock lock(m_mutex);
    constexpr std::int64_t kSampleBytes = 16;
    if (member.compressed || member.sizeBytes <= kSampleBytes) return read(member, member.sizeBytes);
    SharedStorage& inPlace = m_inPlace[member.index];
    if (inPlace) return inPlace;
    // libzip does not tell where a member's data lies, but reading its start leaves the source just past that. Nothing
    // promises so, hence the comparison.
    const SharedStorage sample = read(member, kSampleBytes);
    ByteReader reader(viewOf(m_storage->bytes()));
    reader.take(std::max<std::int64_t>(zip_source_tell(m_source) - kSampleBytes, 0), excerpt(member.name));
    const std::string_view data = reader.take(member.sizeBytes, excerpt(member.name));
    if (!data.starts_with(viewOf(sample->bytes()))) return read(member, member.sizeBytes);
    inPlace = sliceOf(m_storage, data);
    if (member.crc) {
        inPlace = withChecksum(inPlace, *member.crc,
                               fmt::format("{}: the member {} is damaged: it does not match its CRC checksum",
                                           m_fileName, excerpt(member.name)));
    }
    return inPlace;
}

SharedStorage ZipArchive::head(const Member& member, std::int64_t count) const {
    const std::scoped_lock lock(m_mutex);
    return read(member, std::min(count, member.sizeBytes));
}

SharedStorage ZipArchive::read(const Member& member, std::int64_t count) const {
    constexpr std::int64_t kBestDeflateRatio = 1032;
    if (count / kBestDeflateRatio > std::ssize(m_storage->bytes())) {
        fail("the member {} claims {} bytes, more than the archive can hold", excerpt(member.name),
             withThousands(count));
    }
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(zip_fopen_index(m_archive.get(), member.index, 0),
                                                                   zip_fclose);
    if (!stream) fail("cannot read the member {}: {}", excerpt(member.name), zip_strerror(m_archive.get()));
    auto buffer = std::make_shared<SpillBuffer>(count);
    constexpr std::int64_t kStepBytes = 1 << 26;
    std::int64_t done = 0;
    for (zip_int64_t got = 1; done < count && got > 0; done += std::max<zip_int64_t>(got, 0)) {
        got = zip_fread(stream.get(), buffer->writable().data() + done, std::min(count - done, kStepBytes));
    }
    // The checksum is tested on reaching the end.
    char beyond = 0;
    const bool whole =
        done == count && (count < member.sizeBytes || !member.crc || zip_fread(stream.get(), &beyond, 1) == 0);
    m_storage->checkIntact();
    if (!whole) {
        const bool known = zip_error_code_zip(zip_file_get_error(stream.get())) != ZIP_ER_OK;
        fail("the member {} is damaged: {}", excerpt(member.name),
             known ? zip_file_strerror(stream.get()) : "its size is not the recorded one");
    }
    return buffer;
}

}  // namespace layoutscope
