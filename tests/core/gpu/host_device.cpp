#include "tests/core/gpu/host_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

namespace layoutscope::gpu {
namespace {

constexpr std::align_val_t kAlignment{256};
constexpr std::int64_t kLargestFilledBytes = std::int64_t{64} << 20;

Allocation rubbish(std::int64_t sizeBytes) {
    auto* first = static_cast<std::byte*>(operator new(sizeBytes, kAlignment));
    std::memset(first, 0xA5, sizeBytes);
    return {first, [](std::byte* owned) { operator delete(owned, kAlignment); }};
}

template <typename Allocations>
std::span<const std::byte> find(const Allocations& allocations, const std::byte* first, std::int64_t sizeBytes) {
    const auto found = allocations.lower_bound(first);
    if (found == allocations.end() || first + sizeBytes > found->first + found->second) {
        throw std::logic_error("bytes outside any allocation of the right kind");
    }
    return {found->first, static_cast<std::size_t>(found->second)};
}

}  // namespace

Allocation sparseMemory(std::int64_t sizeBytes) {
    void* first = mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (first == MAP_FAILED) throw std::bad_alloc();
    return {static_cast<std::byte*>(first), [sizeBytes](std::byte* owned) { munmap(owned, sizeBytes); }};
}

std::span<const std::byte> HostDevice::onCard(const std::byte* first, std::int64_t sizeBytes) const {
    return find(m_card, first, sizeBytes);
}

Allocation HostDevice::allocateIn(Allocations& allocations, std::int64_t sizeBytes) {
    if (sizeBytes <= 0) throw std::logic_error("an empty allocation");
    const Allocation memory = sizeBytes > kLargestFilledBytes ? sparseMemory(sizeBytes) : rubbish(sizeBytes);
    allocations[memory.get()] = sizeBytes;
    return {memory.get(), [this, &allocations, sizeBytes, memory](std::byte* owned) {
                runUntil(m_doneCount + std::ssize(m_queue));
                allocations.erase(owned);
                if (&allocations == &m_card) m_usedBytes -= sizeBytes;
            }};
}

void HostDevice::checkNoFault(std::string_view action) const {
    if (m_faulted) failOnDevice(action, "unspecified launch failure");
}

std::int64_t HostDevice::freeBytes() {
    ++counts.questions;
    checkNoFault("report its free memory");
    return found.memoryBytes - m_usedBytes;
}

Allocation HostDevice::tryAllocate(std::int64_t sizeBytes) {
    if (allocationsFail || sizeBytes > freeBytes()) return nullptr;
    m_usedBytes += sizeBytes;
    counts.peakBytes = std::max(counts.peakBytes, m_usedBytes);
    return allocateIn(m_card, sizeBytes);
}

Allocation HostDevice::allocatePinned(std::int64_t sizeBytes) {
    return allocateIn(m_pinned, sizeBytes);
}

void HostDevice::copyToCard(std::byte* card, const std::byte* pinned, std::int64_t sizeBytes) {
    find(m_card, card, sizeBytes);
    find(m_pinned, pinned, sizeBytes);
    counts.bytesToCard += sizeBytes;
    enqueue([=] { std::memcpy(card, pinned, sizeBytes); });
}

void HostDevice::copyToHost(std::byte* pinned, const std::byte* card, std::int64_t sizeBytes) {
    find(m_card, card, sizeBytes);
    find(m_pinned, pinned, sizeBytes);
    counts.bytesToHost += sizeBytes;
    enqueue([=] { std::memcpy(pinned, card, sizeBytes); });
}

void HostDevice::copyOnCard(std::byte* to, const std::byte* from, std::int64_t sizeBytes) {
    find(m_card, to, sizeBytes);
    find(m_card, from, sizeBytes);
    enqueue([=] { std::memcpy(to, from, sizeBytes); });
}

void HostDevice::zero(std::byte* card, std::int64_t sizeBytes) {
    find(m_card, card, sizeBytes);
    enqueue([=] { std::memset(card, 0, sizeBytes); });
}

template <typename Launch>
void HostDevice::enqueueKernel(const Launch& launch, const Buffers& buffers) {
    if (launch.blockCount == 0) throw std::logic_error("a launch of no blocks");
    if (launchesFail) failOnDevice("launch a kernel", "too many resources requested for launch");
    if (kernelsFault) return enqueue([this] { m_faulted = true; });
    if (launchesDoNothing) return;
    const HostLaunch host{buffers, onCard(buffers.source), onCard(buffers.target),
                          buffers.tables ? onCard(buffers.tables) : std::span<const std::byte>{}, traffic};
    enqueue([=] {
        for (std::uint32_t block = 0; block < launch.blockCount; ++block) runBlockOnHost(launch, host, block);
    });
}

void HostDevice::launch(const TileLaunch& launch, const Buffers& buffers) {
    ++(launch.kernel == TileKernel::Runs ? counts.runsLaunches : counts.transposeLaunches);
    enqueueKernel(launch, buffers);
}

void HostDevice::launch(const GatherLaunch& launch, const Buffers& buffers) {
    ++counts.gatherLaunches;
    enqueueKernel(launch, buffers);
}

void HostDevice::runUntil(std::int64_t doneCount) {
    while (m_doneCount < doneCount) {
        const std::function<void()> work = std::move(m_queue.front());
        m_queue.pop_front();
        ++m_doneCount;
        work();
    }
}

void HostDevice::waitForMark(int mark) {
    runUntil(m_marks.at(mark));
    checkNoFault("finish its work");
}

}  // namespace layoutscope::gpu
