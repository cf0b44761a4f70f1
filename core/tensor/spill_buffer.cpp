#include "core/tensor/spill_buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// The heap may keep larger blocks after they are freed, and a file's many tensors would then add up.
constexpr std::int64_t kLeastMappedBytes = 128 << 10;

std::atomic<std::int64_t> unspilledBytes = 0;

std::int64_t countedBytes(std::int64_t sizeBytes) {
    return sizeBytes >= kLeastSpilledBytes ? sizeBytes : 0;
}

bool takeAllowance(std::int64_t sizeBytes) {
    for (std::int64_t taken = unspilledBytes; sizeBytes <= kMostUnspilledBytes - taken;) {
        if (unspilledBytes.compare_exchange_weak(taken, taken + sizeBytes)) return true;
    }
    return false;
}

/// -1 with errno set if the folder takes no file.
int openNameless(const std::string& folder) {
    std::string path = folder + "/.layoutscope-XXXXXX";
    const int first = mkostemp(path.data(), O_CLOEXEC);
    if (first < 0) return -1;
    unlink(path.c_str());
    if (first > STDERR_FILENO) return first;
    // A standard stream was closed, and what is printed to it would land in the file.
    const int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    return moved;
}

/// Returns zero or an errno. It asks first, since a claim that fails fills the disk for a moment or raises SIGXFSZ.
int claimRoom(int descriptor, std::int64_t sizeBytes) {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater(sizeBytes, limit.rlim_cur)) return EFBIG;
    struct statvfs disk{};
    if (fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 &&
        std::cmp_greater(sizeBytes, disk.f_bavail * disk.f_frsize))
        return ENOSPC;
    int cause = EINTR;
    while (cause == EINTR) cause = posix_fallocate(descriptor, 0, sizeBytes);
    return cause;
}

/// A nameless file of this size, or -1 if no folder was chosen and the usual ones take no file.
int openSpillFile(std::int64_t sizeBytes) {
    const char* chosen = std::getenv("TMPDIR");
    const bool isChosen = chosen != nullptr && *chosen != '\0';
    // /tmp comes last because it is often memory itself.
    const auto folders = isChosen ? std::vector<std::string>{chosen} : std::vector<std::string>{"/var/tmp", "/tmp"};
    std::string complaint;
    for (const std::string& folder : folders) {
        const int descriptor = openNameless(folder);
        if (descriptor < 0 && !isChosen) continue;
        const int cause = descriptor < 0 ? errno : claimRoom(descriptor, sizeBytes);
        if (cause == 0) return descriptor;
        if (descriptor >= 0) close(descriptor);
        if (complaint.empty()) complaint = fmt::format("{}: {}", folder, std::strerror(cause));
    }
    if (complaint.empty()) return -1;
    throw LackOfRoom(fmt::format("cannot make a temporary file of {} bytes in {}; set TMPDIR to a folder with room",
                                 withThousands(sizeBytes), complaint));
}

/// The buffers that containers have, by their first byte.
struct LentBuffers {
    std::mutex mutex;
    std::map<const void*, std::unique_ptr<SpillBuffer>> all;
};

LentBuffers& lentBuffers() {
    static auto* buffers = new LentBuffers;  // Never destroyed, since a static container may go after it would.
    return *buffers;
}

}  // namespace

SpillBuffer::SpillBuffer(std::int64_t sizeBytes, Writer writer) {
    const std::int64_t counted = countedBytes(sizeBytes);
    if (sizeBytes == 0 || (sizeBytes < kLeastMappedBytes && writer == Writer::ThisProcess)) {
        m_bytes = m_small.emplace(sizeBytes).writable();
        return;
    }
    if (counted > 0 && !takeAllowance(counted)) {
        if (mapFile(sizeBytes)) return;
        unspilledBytes += counted;
    }
    mapMemory(sizeBytes, writer);
}

SpillBuffer::~SpillBuffer() {
    if (m_file) {
        m_file.reset();
        close(m_descriptor);
    } else if (!m_small) {
        munmap(m_bytes.data(), m_bytes.size());
        unspilledBytes -= countedBytes(std::ssize(m_bytes));
    }
}

void SpillBuffer::mapMemory(std::int64_t sizeBytes, Writer writer) {
    const int sharing = writer == Writer::ForkedChild ? MAP_SHARED : MAP_PRIVATE;
    void* memory = mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        unspilledBytes -= countedBytes(sizeBytes);
        fail("out of memory: {} bytes were needed", withThousands(sizeBytes));
    }
    madvise(memory, sizeBytes, MADV_HUGEPAGE);
    m_bytes = {static_cast<std::byte*>(memory), static_cast<std::size_t>(sizeBytes)};
}

bool SpillBuffer::mapFile(std::int64_t sizeBytes) {
    m_descriptor = openSpillFile(sizeBytes);
    if (m_descriptor < 0) return false;
    void* memory = mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, MAP_SHARED, m_descriptor, 0);
    if (memory == MAP_FAILED) {
        close(m_descriptor);
        fail("out of memory: {} bytes were needed", withThousands(sizeBytes));
    }
    m_bytes = {static_cast<std::byte*>(memory), static_cast<std::size_t>(sizeBytes)};
    // A file system that copies on write can run out of room although it was claimed.
    m_file.emplace(m_bytes, *this, m_descriptor);
    return true;
}

void* allocateSpilled(std::size_t sizeBytes) {
    if (std::cmp_less(sizeBytes, kLeastSpilledBytes)) return operator new(sizeBytes);
    auto buffer = std::make_unique<SpillBuffer>(static_cast<std::int64_t>(sizeBytes));
    void* memory = buffer->writable().data();
    const std::scoped_lock lock(lentBuffers().mutex);
    lentBuffers().all[memory] = std::move(buffer);
    return memory;
}

void freeSpilled(void* memory, std::size_t sizeBytes) noexcept {
    if (std::cmp_less(sizeBytes, kLeastSpilledBytes)) return operator delete(memory);
    const std::scoped_lock lock(lentBuffers().mutex);
    lentBuffers().all.erase(memory);
}

}  // namespace layoutscope
