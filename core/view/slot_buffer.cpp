#include "core/view/slot_buffer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/analysis/element_runs.h"
#include "core/base/arithmetic.h"
#include "core/convert/card_costs.h"
#include "core/convert/reference.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

/// How many elements of `widthBytes` one of this dtype counts as.
std::int64_t sharesOf(DType dtype, std::int64_t widthBytes) {
    return ceilDiv(unpackedBytesOf(dtype), widthBytes);
}

std::shared_ptr<const SlotBuffer> convertMask(std::shared_ptr<const Storage> bytes,
                                              std::vector<std::int64_t> strideElems, const Layout& from,
                                              const Layout& to, const BufferLimits& limits) {
    StoredArray stored{.storage = std::move(bytes),
                       .dtype = DType::UInt8,
                       .shape = from.deviceShape(),
                       .strideElems = std::move(strideElems)};
    Conversion conversion{.source = Tensor(std::move(stored), from), .layout = to, .dtype = DType::UInt8};
    return std::make_shared<SlotBuffer>(std::move(conversion), Converter("cpu"), limits);
}

}  // namespace

SlotBuffer::SlotBuffer(Conversion conversion, Converter converter, const BufferLimits& limits,
                       const std::stop_token& stop)
    : m_conversion(std::move(conversion)),
      m_converter(std::move(converter)),
      m_pieceSlots(limits.pieceSlots),
      m_cachedPieces(ceilDiv(static_cast<std::int64_t>(limits.cachedPieces), sharesOf(m_conversion.dtype, 4))),
      m_stretchSlots(limits.stretchSlots) {
    if (m_conversion.layout.slotCount() > limits.wholeSlots / sharesOf(m_conversion.dtype, 2)) {
        piece(0, stop);
        m_sparesGpu = m_converter.alwaysUsesGpu();
        return;
    }
    const auto whole = std::make_shared<Buffer>(m_conversion.resultBytes());
    convert(m_conversion.allSlots(), whole->writable(), stop);
    m_whole = whole;
}

void SlotBuffer::convert(SlotRange range, std::span<std::byte> out, const std::stop_token& stop) const {
    if (m_sparesGpu && std::ssize(out) <= CardCosts::kSmallBytes) {
        static const Converter kCpu("cpu");
        kCpu.convert(m_conversion, range, out, stop);
        return;
    }
    const RunReport run = m_converter.convert(m_conversion, range, out, stop);
    const std::scoped_lock lock(m_mutex);
    m_report.backend = run.backend;
    m_report.reason = run.reason;
    m_report.seconds += run.seconds;
    m_report.bytesMoved += run.bytesMoved;
    if (!run.warning.empty()) m_report.warning = run.warning;
}

RunReport SlotBuffer::report() const {
    const std::scoped_lock lock(m_mutex);
    return m_report;
}

SlotRange SlotBuffer::rangeOf(std::int64_t pieceNumber) const {
    return {pieceNumber * m_pieceSlots, std::min((pieceNumber + 1) * m_pieceSlots, m_conversion.layout.slotCount())};
}

std::shared_ptr<const Buffer> SlotBuffer::piece(std::int64_t number, const std::stop_token& stop) const {
    std::unique_lock lock(m_mutex);
    if (const auto found = m_byNumber.find(number); found != m_byNumber.end()) {
        m_recent.splice(m_recent.begin(), m_recent, found->second);
        return found->second->bytes;
    }
    const SlotRange range = rangeOf(number);
    const std::int64_t sizeBytes = bytesFor(m_conversion.dtype, range.size());
    std::shared_ptr<Buffer> bytes;
    if (m_recent.size() >= m_cachedPieces) {
        // The oldest piece's memory serves again, or the heaps of many threads would each grow to the cache's size.
        const std::shared_ptr<const Buffer>& oldest = m_recent.back().bytes;
        if (oldest.use_count() == 1 && std::ssize(oldest->bytes()) == sizeBytes)
            bytes = std::const_pointer_cast<Buffer>(oldest);
        m_byNumber.erase(m_recent.back().number);
        m_recent.pop_back();
    }
    // Two threads may convert the same piece, which costs less than making all others wait.
    lock.unlock();
    if (!bytes) bytes = std::make_shared<Buffer>(sizeBytes);
    convert(range, bytes->writable(), stop);
    lock.lock();
    if (!m_byNumber.contains(number)) {
        m_recent.push_front({number, bytes});
        m_byNumber[number] = m_recent.begin();
    }
    while (m_recent.size() > m_cachedPieces) {
        m_byNumber.erase(m_recent.back().number);
        m_recent.pop_back();
    }
    return bytes;
}

std::uint64_t SlotBuffer::peekBits(std::int64_t slot) const {
    const auto bits = static_cast<std::uint8_t>(bitsOf(m_conversion.dtype));
    if (m_whole) return loadElement(m_whole->bytes().data(), slot, {bits, bits});
    const std::uint64_t found = referenceBits(m_conversion, slot);  // All backends give the same bits.
    checkIntact();
    return found;
}

void SlotBuffer::Cursor::useOwnMemory(std::int64_t count) {
    const std::int64_t sizeBytes = bytesFor(dtype(), count);
    m_range = {};  // Until it has been filled.
    if (!m_own || std::ssize(m_own->bytes()) < sizeBytes) m_own = std::make_shared<Buffer>(sizeBytes);
    m_data = m_own->bytes().data();
}

void SlotBuffer::Cursor::hold(SlotRange range, const std::stop_token& stop) {
    if (m_buffer->isWhole()) return;
    const Conversion& conversion = m_buffer->m_conversion;
    const bool copies = conversion.layout.text() == "plain" && conversion.scalarCast().copiesBits &&
                        bitsOf(dtype()) >= 8 && !m_buffer->m_converter.alwaysUsesGpu();
    range.begin -= range.begin % 2;
    if (const std::byte* inPlace = copies ? elementsInPlace(conversion.source, range) : nullptr) {
        m_data = inPlace;
    } else {
        useOwnMemory(range.size());
        m_buffer->convert(range, m_own->writable().first(bytesFor(dtype(), range.size())), stop);
    }
    m_range = range;
}

void SlotBuffer::Cursor::load(std::int64_t slot) {
    if (m_buffer->isWhole()) {
        m_data = m_buffer->m_whole->bytes().data();
        m_range = m_buffer->m_conversion.allSlots();
        return;
    }
    if (m_access == SlotAccess::Scattered) {
        useOwnMemory(1);
        storeElement(m_own->writable().data(), 0, 8 * unpackedBytesOf(dtype()),
                     referenceBits(m_buffer->m_conversion, slot));
        m_range = {slot, slot + 1};
        return;
    }
    const std::int64_t number = slot / m_buffer->m_pieceSlots;
    m_piece = m_buffer->piece(number);
    m_data = m_piece->bytes().data();
    m_range = m_buffer->rangeOf(number);
}

std::shared_ptr<const SlotBuffer> makeAxisMask(const Layout& from, std::size_t axis, std::int64_t first,
                                               std::int64_t last, const Layout& to, const BufferLimits& limits) {
    const auto inside = std::make_shared<Buffer>(from.deviceShape()[axis]);
    std::ranges::fill(inside->writable(), std::byte{0});
    std::ranges::fill(inside->writable().subspan(first, last - first + 1), std::byte{1});
    std::vector<std::int64_t> strideElems(from.deviceShape().size(), 0);
    strideElems[axis] = 1;
    return convertMask(inside, std::move(strideElems), from, to, limits);
}

std::shared_ptr<const SlotBuffer> makeMaskWhere(const Shape& shape, std::function<bool(std::int64_t slot)> isSet,
                                                const BufferLimits& limits) {
    const auto ask = [isSet = std::move(isSet)](std::int64_t first, std::int64_t count, std::byte* out) {
        for (std::int64_t i = 0; i < count; ++i) out[i] = isSet(first + i) ? std::byte{1} : std::byte{0};
    };
    const Layout plain = Layout::plain(shape);
    return convertMask(computedArray(DType::UInt8, shape, ask).storage, {}, plain, plain, limits);
}

std::shared_ptr<const SlotBuffer> makeElementMask(const Layout& layout, const BufferLimits& limits) {
    // Every axis steps through the same ones, so they are copied in runs whichever of them is innermost.
    constexpr std::int64_t kLongestAxis = std::int64_t{1} << 24;
    constexpr std::int64_t kSlackBytes = 128;
    std::vector<std::int64_t> strideElems;
    std::int64_t count = kSlackBytes;
    for (const std::int64_t extent : layout.shape()) {
        strideElems.push_back(extent <= kLongestAxis ? 1 : 0);
        count += strideElems.back() * extent;
    }
    const auto ones = std::make_shared<Buffer>(count);
    std::ranges::fill(ones->writable(), std::byte{1});
    return convertMask(ones, std::move(strideElems), Layout::plain(layout.shape()), layout, limits);
}

}  // namespace layoutscope
