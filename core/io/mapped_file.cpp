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

class MappedFile;

struct Mapping {
    std::atomic<std::byte*> begin = nullptr;  ///< Null while the record is free.
    std::atomic<std::size_t> size = 0;
    std::atomic<bool> faulted = false;
    std::atomic<const MappedFile*> file = nullptr;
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
    previousBusAction = {};  // That handler may pass the signal back to us.
    raise(signal);
}

/// Handles SIGBUS while any of these exists. The last one gives the signal back.
struct BusErrorCatcher {
    /// Someone else, such as a test framework, may have taken the signal since the last one was made.
    BusErrorCatcher() {
        const std::scoped_lock lock(mutex);
        ++count;
        struct sigaction action{};
        action.sa_sigaction = onBusError;
        action.sa_flags = SA_SIGINFO;
        struct sigaction previous{};
        sigaction(SIGBUS, &action, &previous);
        if (previous.sa_sigaction != onBusError) previousBusAction = previous;
    }
    BusErrorCatcher(const BusErrorCatcher&) = delete;
    BusErrorCatcher& operator=(const BusErrorCatcher&) = delete;

    ~BusErrorCatcher() {
        const std::scoped_lock lock(mutex);
        struct sigaction current{};
        if (--count == 0 && sigaction(SIGBUS, nullptr, &current) == 0 && current.sa_sigaction == onBusError)
            sigaction(SIGBUS, &previousBusAction, nullptr);
    }

    static inline std::mutex mutex;
    static inline std::int64_t count = 0;
};

class MappedFile final : public Storage {
public:
    MappedFile(const std::filesystem::path& path, std::span<std::byte> bytes, const struct stat& status)
        : m_path(std::filesystem::absolute(path)), m_bytes(bytes), m_status(status), m_mapping(mappings().acquire()) {
        m_mapping.faulted = false;
        m_mapping.size = bytes.size();
        m_mapping.file = this;
        m_mapping.begin = bytes.data();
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

    BusErrorCatcher m_catcher;
    std::filesystem::path m_path;
    std::span<std::byte> m_bytes;
    struct stat m_status;
    Mapping& m_mapping;
};

/// Null for other memory.
const Mapping* mappingOf(const std::byte* address) {
    const Mapping* found = nullptr;
    mappings().forEach([&](const Mapping& mapping) {
        const std::byte* begin = mapping.begin;
        if (begin != nullptr && address >= begin && address < begin + mapping.size) found = &mapping;
    });
    return found;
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
    const Mapping* mapping = mappingOf(address);
    return mapping != nullptr ? std::optional(address - mapping->begin) : std::nullopt;
}

int reopenFileOf(const std::byte* address) {
    const Mapping* mapping = mappingOf(address);
    return mapping != nullptr ? mapping->file.load()->reopen() : -1;
}

}  // namespace layoutscope
