#include "core/analysis/measure/slot_values.h"

#include <vector>

#include "core/tensor/computed_storage.h"

namespace layoutscope {
namespace {

constexpr std::size_t kStretchesKept = 8;
constexpr std::int64_t kStretchGrowth = 4;
constexpr std::int64_t kLongestStretchBytes = std::int64_t{1} << 16;

/// Bytes of a computed storage that have been worked out.
struct Stretch {
    std::weak_ptr<const Storage> storage;  ///< Weak, so that it names the storage without keeping its file open.
    std::int64_t beginBytes = 0;
    std::vector<std::byte> bytes;
};

/// Working out one element takes as long as a hundred in a row. So each thread keeps its last few reads, and one that
/// follows on from any of them reads further ahead than that did. The result lasts until the thread's next call.
const std::byte* readAhead(const std::shared_ptr<const Storage>& storage, std::int64_t offsetBytes, int countBytes) {
    thread_local std::array<Stretch, kStretchesKept> recent;  // The latest first.
    auto* const near = std::ranges::find_if(recent, [&](const Stretch& each) {
        return offsetBytes >= each.beginBytes && offsetBytes <= each.beginBytes + std::ssize(each.bytes) &&
               !each.storage.owner_before(storage) && !storage.owner_before(each.storage);
    });
    const bool isNear = near != recent.end();
    if (isNear) std::rotate(recent.begin(), near, near + 1);
    if (!isNear || offsetBytes + countBytes > recent[0].beginBytes + std::ssize(recent[0].bytes)) {
        const ComputedStorage& computed = *storage->computed();
        const std::int64_t ahead = isNear ? kStretchGrowth * std::ssize(recent[0].bytes) : 0;
        Stretch read{storage, offsetBytes, {}};
        read.bytes.resize(std::max<std::int64_t>(
            countBytes, std::min({ahead, kLongestStretchBytes, computed.sizeBytes() - offsetBytes})));
        computed.read(offsetBytes, read.bytes);  // This may come here again, for another storage.
        if (!isNear) std::shift_right(recent.begin(), recent.end(), 1);
        recent[0] = std::move(read);
    }
    return &recent[0].bytes[offsetBytes - recent[0].beginBytes];
}

}  // namespace

double SlotValues::computedAt(std::int64_t slot) const {
    const int bits = bitsOf(m_reading.dtype);
    const std::byte* element = readAhead(m_storage, m_offsetBytes + slot * bits / 8, unpackedBytesOf(m_reading.dtype));
    return decoded(element, bits == 4 ? slot % 2 : 0);
}

}  // namespace layoutscope
