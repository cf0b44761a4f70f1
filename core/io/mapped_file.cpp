#include "core/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/base/fail.h"
#include "core/io/signal_safe_list.h"

namespace layoutscope {
namespace {

struct Mapping {
    std::atomic<std::byte*> begin = nullptr;  ///< Null while the record is free.
    std::atomic<std::size_t> size = 0;
    std::atomic<bool> faulted = false;
};

SignalSafeList<Mapping>& mappings() {
    static auto* list = new SignalSafeList<Mapping>;
    return *list;
}

struct sigaction previousBusAction;

/// Puts zero pages in place of a mapping whose file has shrunk, so that the faulting read can go on.
void onBusError(int signal, siginfo_t* info, void* /*context*/) {
    const auto* address = static_cast<const std::byte*>(info->si_addr);
    bool mended = false;
    mappings().forEach([&](Mapping& mapping) {
        std::byte* begin = mapping.begin;
        if (begin == nullptr || address < begin || address >= begin + mapping.size) return;
        mapping.faulted = true;
        // The kernel makes this atomic, but ThreadSanitizer would take a call of mmap() for a racing write.
        mended = syscall(SYS_mmap, begin, mapping.size.load(), long{PROT_READ},
                         long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED}, -1L, 0L) != -1;
    });
    if (mended) return;
    sigaction(signal, &previousBusAction, nullptr);
    raise(signal);
}

/// Someone else, such as a test framework, may have taken the signal since the last call.
void catchBusErrors() {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    struct sigaction action{};
    action.sa_sigaction = onBusError;
    action.sa_flags = SA_SIGINFO;
    struct sigaction previous{};
    sigaction(SIGBUS, &action, &previous);
    if (previous.sa_sigaction != onBusError) previousBusAction = previous;
}

class MappedFile final : public Storage {
public:
    MappedFile(const std::filesystem::path& path, std::span<std::byte> bytes, const struct stat& status)
        : m_path(std::filesystem::absolute(path)), m_bytes(bytes), m_status(status), m_mapping(mappings().acquire()) {
        m_mapping.faulted = false;
        m_mapping.size = bytes.size();
        m_mapping.begin = bytes.data();
        catchBusErrors();
    }

    ~MappedFile() override {
        m_mapping.begin = nullptr;
        mappings().release(m_mapping);
        munmap(m_bytes.data(), m_bytes.size());
    }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes; }

    void checkIntact() const override {
        if (m_mapping.faulted || wasRewritten()) {
            fail("{} was changed or cut short while it was open; open it again", m_path.filename().string());
        }
    }

private:
    /// A file that was deleted, or replaced by another of the same name, still has the bytes that we mapped.
    [[nodiscard]] bool wasRewritten() const {
        struct stat now{};
        if (stat(m_path.c_str(), &now) != 0 || now.st_ino != m_status.st_ino || now.st_dev != m_status.st_dev) {
            return false;
        }
        return now.st_size != m_status.st_size || now.st_mtim.tv_sec != m_status.st_mtim.tv_sec ||
               now.st_mtim.tv_nsec != m_status.st_mtim.tv_nsec;
    }

    std::filesystem::path m_path;
    std::span<std::byte> m_bytes;
    struct stat m_status;
    Mapping& m_mapping;
};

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
    std::optional<std::int64_t> offset;
    mappings().forEach([&](const Mapping& mapping) {
        const std::byte* begin = mapping.begin;
        if (begin != nullptr && address >= begin && address < begin + mapping.size) offset = address - begin;
    });
    return offset;
}

}  // namespace layoutscope
