#include "core/tensor/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {

Buffer::Buffer(std::int64_t sizeBytes) {
    constexpr std::size_t kCacheLine = 64;
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const auto size = static_cast<std::size_t>(sizeBytes);
    const bool large = size >= 2 * kHugePage;
    void* memory = nullptr;
    if (posix_memalign(&memory, large ? kHugePage : kCacheLine, std::max<std::size_t>(size, 1)) != 0) {
        fail("out of memory: {} bytes were needed", withThousands(sizeBytes));
    }
    if (large) madvise(memory, size, MADV_HUGEPAGE);
    m_bytes = {static_cast<std::byte*>(memory), size};
}

Buffer::~Buffer() {
    std::free(m_bytes.data());
}

std::shared_ptr<Buffer> Buffer::copyOf(std::span<const std::byte> bytes) {
    auto buffer = std::make_shared<Buffer>(static_cast<std::int64_t>(bytes.size()));
    std::ranges::copy(bytes, buffer->writable().begin());
    return buffer;
}

}  // namespace layoutscope
