#include "core/tensor/computed_storage.h"

#include <algorithm>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

/// So many are worked out at once, which keeps any scratch memory in the cache.
constexpr std::int64_t kComputedAtOnce = std::int64_t{1} << 16;

}  // namespace

ComputedStorage::ComputedStorage(std::int64_t count, int elementBytes, Compute compute,
                                 std::shared_ptr<const Storage> source)
    : m_count(count), m_elementBytes(elementBytes), m_compute(std::move(compute)), m_source(std::move(source)) {}

std::span<const std::byte> ComputedStorage::bytes() const {
    const std::scoped_lock lock(m_mutex);
    if (!m_all) {
        auto all = std::make_unique<SpillBuffer>(sizeBytes());
        // Not on all cores: while it waited for them, this thread could take up work that calls bytes() again.
        for (std::int64_t first = 0; first < m_count; first += kComputedAtOnce)
            m_compute(first, std::min(kComputedAtOnce, m_count - first), &all->writable()[first * m_elementBytes]);
        m_all = std::move(all);
    }
    return m_all->bytes();
}

void ComputedStorage::checkIntact() const {
    if (m_source) m_source->checkIntact();
}

void ComputedStorage::verifyChecksum() const {
    if (m_source) m_source->verifyChecksum();
}

void ComputedStorage::read(std::int64_t offsetBytes, std::span<std::byte> out) const {
    const std::int64_t first = offsetBytes / m_elementBytes;
    const std::int64_t count = ceilDiv(offsetBytes + std::ssize(out), m_elementBytes) - first;
    const bool isAligned = reinterpret_cast<std::uintptr_t>(out.data()) % m_elementBytes == 0;
    if (count * m_elementBytes != std::ssize(out) || !isAligned) {
        std::vector<std::byte> whole(count * m_elementBytes);
        read(first * m_elementBytes, whole);
        std::copy_n(whole.begin() + offsetBytes % m_elementBytes, out.size(), out.begin());
    } else if (count <= kComputedAtOnce) {
        m_compute(first, count, out.data());
    } else {
        parallelFor(ceilDiv(count, kComputedAtOnce), 1, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t at = begin * kComputedAtOnce; at < std::min(end * kComputedAtOnce, count);
                 at += kComputedAtOnce)
                m_compute(first + at, std::min(kComputedAtOnce, count - at), &out[at * m_elementBytes]);
        });
    }
}

StoredArray computedArray(DType dtype, const Shape& shape, ComputedStorage::Compute compute,
                          std::shared_ptr<const Storage> source) {
    return {.storage = std::make_shared<ComputedStorage>(elementCount(shape), unpackedBytesOf(dtype),
                                                         std::move(compute), std::move(source)),
            .dtype = dtype,
            .shape = shape,
            .bytePerNibble = bitsOf(dtype) == 4};
}

}  // namespace layoutscope
