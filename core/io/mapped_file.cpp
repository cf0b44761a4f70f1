#include "core/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "core/base/fail.h"
#include "core/tensor/guarded_mapping.h"

namespace layoutscope {
namespace {

class MappedFile final : public Storage {
public:
    MappedFile(const std::filesystem::path& path, std::span<std::byte> bytes, const struct stat& status)
        : m_path(std::filesystem::absolute(path)), m_bytes(bytes), m_status(status), m_mapping(bytes, *this) {}

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes; }

    void checkIntact() const override {
        if (m_mapping.hasFaulted() || wasRewritten()) {
            fail("{} was changed or cut short while it was open; open it again", m_path.filename().string());
        }
    }

    [[nodiscard]] int reopen() const {
        const int descriptor = open(m_path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat now{};
        if (descriptor < 0 || (fstat(descriptor, &now) == 0 && isSameFile(now))) return descriptor;
        close(descriptor);
        return -1;
    }

private:
    [[nodiscard]] bool isSameFile(const struct stat& now) const {
        return now.st_ino == m_status.st_ino && now.st_dev == m_status.st_dev;
    }

    /// A file that was deleted, or replaced by another of the same name, still has the bytes that we mapped.
    [[nodiscard]] bool wasRewritten() const {
        struct stat now{};
        if (stat(m_path.c_str(), &now) != 0 || !isSameFile(now)) return false;
        return now.st_size != m_status.st_size || now.st_mtim.tv_sec != m_status.st_mtim.tv_sec ||
               now.st_mtim.tv_nsec != m_status.st_mtim.tv_nsec;
    }

    std::filesystem::path m_path;
    std::span<std::byte> m_bytes;
    struct stat m_status;
    GuardedMapping m_mapping;
};

/// Null for other memory.
const MappedFile* fileOf(const std::byte* address) {
    return dynamic_cast<const MappedFile*>(GuardedMapping::ownerOf(address));
}

}  // namespace

std::shared_ptr<const Storage> mapFile(const std::filesystem::path& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) fail("cannot open it: {}", std::strerror(errno));
    struct stat status{};
    const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    const auto size = static_cast<std::size_t>(status.st_size);
    void* address = regular && size > 0 ? mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0) : nullptr;
    const int cause = errno;
    close(descriptor);
    if (!regular) fail("it is not a regular file; save a pipe's output to a file first");
    if (address == MAP_FAILED) fail("cannot map it into memory: {}", std::strerror(cause));
    if (size == 0) return std::make_shared<Buffer>(0);
    return std::make_shared<MappedFile>(path, std::span(static_cast<std::byte*>(address), size), status);
}

std::optional<std::int64_t> offsetInFile(const std::byte* address) {
    const MappedFile* file = fileOf(address);
    return file != nullptr ? std::optional(address - file->bytes().data()) : std::nullopt;
}

int reopenFileOf(const std::byte* address) {
    const MappedFile* file = fileOf(address);
    return file != nullptr ? file->reopen() : -1;
}

}  // namespace layoutscope
