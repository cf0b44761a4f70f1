#include "core/convert/cpu/row_loader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/arithmetic.h"

namespace layoutscope::cpu {
namespace {

/// From here on a row repays a call to the cast of its own.
constexpr std::int64_t kLongRowElems = 64;

template <typename Word>
void swapBytes(std::byte* data, std::int64_t count) {
    for (std::int64_t at = 0; at < count; ++at) {
        Word word = 0;
        std::memcpy(&word, data + at * sizeof word, sizeof word);
        word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof word));
        std::memcpy(data + at * sizeof word, &word, sizeof word);
    }
}

}  // namespace

RowLoader::RowLoader(const StoredArray& source, const ScalarCast& cast, std::uint64_t fillBits)
    : m_kernels(moveKernels()),
      m_cast(cast),
      m_coding(source.coding()),
      m_source(source.data()),
      m_sourceEnd(std::to_address(source.storage->bytes().end())),
      m_sourceWidthBytes(unpackedBytesOf(source.dtype)),
      m_widthBytes(ceilDiv(cast.to.bits, 8)),
      m_fillWord(fillBits * (lowBits(64) / lowBits(8 * static_cast<int>(m_widthBytes)))) {}

const std::byte* RowLoader::inPlace(std::int64_t baseElems, std::int64_t reachBytes) const {
    const std::int64_t baseBytes = baseElems * m_sourceWidthBytes;
    return baseBytes + reachBytes <= m_sourceEnd - m_source ? m_source + baseBytes : nullptr;
}

std::int64_t RowLoader::scratchBytes(std::int64_t elementCount) const {
    return elementCount * (m_sourceWidthBytes + m_widthBytes) + 3 * kSlackBytes;
}

void RowLoader::load(const Request& request, std::byte* scratch, std::byte* out) const {
    if (onlyCopies()) {
        m_kernels.copyRows({m_source, m_sourceEnd, request.baseElems, m_sourceWidthBytes, request.rowElems,
                            request.pitchBytes, m_fillWord},
                           request.rows, out);
    } else if ((isNative() || (m_coding.pitchBits == 4 && m_cast.copies())) && request.rowElems >= kLongRowElems) {
        loadEachRow(request, out);
    } else {
        const std::int64_t count = std::ssize(request.rows) * request.rowElems;
        const bool packed = !request.padded && request.pitchBytes == request.rowElems * m_widthBytes;
        std::byte* cast = packed ? out : scratch + roundUp(count * m_sourceWidthBytes + kSlackBytes, kLineBytes);
        gatherRaw(request, scratch);
        m_cast.run(scratch, count, cast);
        if (!packed) spreadWithFill(request, cast, out);
    }
}

void RowLoader::loadEachRow(const Request& request, std::byte* out) const {
    const auto fill = [&](std::int64_t first, std::int64_t end) {
        const Row padding;
        if (first == end) return;
        m_kernels.copyRows({nullptr, nullptr, 0, m_widthBytes, end - first, 0, m_fillWord}, {&padding, 1},
                           out + first * m_widthBytes);
    };
    for (const Row& row : request.rows) {
        fill(0, row.first);
        const std::int64_t first = request.baseElems + row.offsetElems + row.first;
        if (m_coding.pitchBits == 4) {
            m_kernels.unpackNibbles(m_source, first, row.end - row.first, out + row.first);
        } else if (row.end > 0) {
            m_cast.run(m_source + first * m_sourceWidthBytes, row.end - row.first, out + row.first * m_widthBytes);
        }
        fill(row.end, request.rowElems);
        out += request.pitchBytes;
    }
}

void RowLoader::gatherRaw(const Request& request, std::byte* out) const {
    if (m_coding.pitchBits == 4) {
        for (const Row& row : request.rows) {
            m_kernels.unpackNibbles(m_source, request.baseElems + row.offsetElems + row.first, row.end - row.first,
                                    out + row.first);
            out += request.rowElems;
        }
        return;
    }
    m_kernels.copyRows({m_source, m_sourceEnd, request.baseElems, m_sourceWidthBytes, request.rowElems,
                        request.rowElems * m_sourceWidthBytes, 0},
                       request.rows, out);
    if (!m_coding.bigEndian) return;
    const std::int64_t count = std::ssize(request.rows) * request.rowElems;
    if (m_sourceWidthBytes == 2) swapBytes<std::uint16_t>(out, count);
    if (m_sourceWidthBytes == 4) swapBytes<std::uint32_t>(out, count);
    if (m_sourceWidthBytes == 8) swapBytes<std::uint64_t>(out, count);
}

void RowLoader::spreadWithFill(const Request& request, const std::byte* packed, std::byte* out) const {
    const std::byte* end = packed + std::ssize(request.rows) * request.rowElems * m_widthBytes + kSlackBytes;
    const RowCopy copy{packed, end, 0, m_widthBytes, request.rowElems, request.pitchBytes, m_fillWord};
    std::array<Row, 64> batch;
    for (std::int64_t begin = 0; begin < std::ssize(request.rows); begin += std::ssize(batch)) {
        const std::int64_t count = std::min(std::ssize(batch), std::ssize(request.rows) - begin);
        for (std::int64_t at = 0; at < count; ++at) {
            batch[at] = {(begin + at) * request.rowElems, request.rows[begin + at].first, request.rows[begin + at].end};
        }
        m_kernels.copyRows(copy, std::span(batch).first(count), out + begin * request.pitchBytes);
    }
}

void RowLoader::prefetch(std::int64_t baseElems, std::span<const std::int64_t> lineBytes) const {
    const std::int64_t baseBytes = baseElems * m_coding.pitchBits >> 3;
#pragma GCC unroll 4
    for (const std::int64_t byte : lineBytes) prefetchLine(m_source + (baseBytes + byte));
}

}  // namespace layoutscope::cpu
