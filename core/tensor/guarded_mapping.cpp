#include "core/tensor/guarded_mapping.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "core/base/signal_safe_list.h"

namespace layoutscope {

struct GuardedMapping::Record {
    [[nodiscard]] bool holds(const void* address) const {
        const std::byte* first = begin;
        return first != nullptr && address >= first && address < first + size;
    }

    std::atomic<std::byte*> begin = nullptr;  ///< Null while the record is free.
    std::atomic<std::size_t> size = 0;
    std::atomic<const Storage*> owner = nullptr;
    std::atomic<int> writableDescriptor = -1;
    std::atomic<int> faults = 0;
    std::atomic<bool> isReplaced = false;
};

namespace {

using Record = GuardedMapping::Record;

/// Each thread may have faulted once before a mapping was replaced. More faults than this mean that it did not help.
constexpr int kMostFaults = 1 << 14;

SignalSafeList<Record>& records() {
    static auto* list = new SignalSafeList<Record>;
    return *list;
}

bool replace(const Record& record, long protection, long flags, long descriptor) {
    // The kernel makes this atomic, but ThreadSanitizer would take a call of mmap() for a racing write.
    return syscall(SYS_mmap, record.begin.load(), record.size.load(), protection,
                   flags | MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, descriptor, 0L) != -1;
}

/// Whether the access that faulted can be tried again.
bool mend(Record& record) {
    const int earlier = record.faults++;
    if (record.writableDescriptor < 0) return replace(record, PROT_READ, MAP_ANONYMOUS, -1);
    // Only once, because a second time would lose what was written since the first.
    if (earlier == 0) return record.isReplaced = replace(record, PROT_READ | PROT_WRITE, 0, record.writableDescriptor);
    while (!record.isReplaced) sched_yield();
    return earlier < kMostFaults;
}

struct sigaction previousBusAction;
std::mutex busActionMutex;
std::int64_t guardedCount = 0;

void onBusError(int signal, siginfo_t* info, void* /*context*/) {
    bool mended = false;
    records().forEach([&](Record& record) {
        if (record.holds(info->si_addr)) mended = mend(record);
    });
    if (mended) return;
    sigaction(signal, &previousBusAction, nullptr);
    previousBusAction = {};  // That handler may pass the signal back to us.
    raise(signal);
}

}  // namespace

GuardedMapping::GuardedMapping(std::span<std::byte> bytes, const Storage& owner, int writableDescriptor)
    : m_record(records().acquire()) {
    m_record.size = bytes.size();
    m_record.owner = &owner;
    m_record.writableDescriptor = writableDescriptor;
    m_record.faults = 0;
    m_record.isReplaced = false;
    m_record.begin = bytes.data();

    // Someone else, such as a test framework, may have taken the signal since the last one was made.
    const std::scoped_lock lock(busActionMutex);
    ++guardedCount;
    struct sigaction action{};
    action.sa_sigaction = onBusError;
    action.sa_flags = SA_SIGINFO;
    struct sigaction previous{};
    sigaction(SIGBUS, &action, &previous);
    if (previous.sa_sigaction != onBusError) previousBusAction = previous;
}

GuardedMapping::~GuardedMapping() {
    munmap(m_record.begin.exchange(nullptr), m_record.size);
    records().release(m_record);

    const std::scoped_lock lock(busActionMutex);
    struct sigaction current{};
    if (--guardedCount == 0 && sigaction(SIGBUS, nullptr, &current) == 0 && current.sa_sigaction == onBusError)
        sigaction(SIGBUS, &previousBusAction, nullptr);
}

const Storage* GuardedMapping::ownerOf(const std::byte* address) {
    const Storage* owner = nullptr;
    records().forEach([&](const Record& record) {
        if (record.holds(address)) owner = record.owner;
    });
    return owner;
}

bool GuardedMapping::hasFaulted() const {
    return m_record.faults > 0;
}

}  // namespace layoutscope
