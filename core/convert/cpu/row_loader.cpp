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

RowLoader::RowLoader(const Conversion& conversion)
    : m_kernels(moveKernels()),
      m_cast(conversion.scalarCast()),
      m_coding(conversion.source.stored().coding()),
      m_source(conversion.source.stored().data()),
      m_sourceEnd(std::to_address(conversion.source.stored().storage->bytes().end())),
      m_sourceWidthBytes(unpackedBytesOf(conversion.source.dtype())),
      m_targetWidthBytes(unpackedBytesOf(conversion.dtype)),
      m_fillWord(conversion.fillBits * (lowBits(64) / lowBits(8 * unpackedBytesOf(conversion.dtype)))) {}

std::int64_t RowLoader::pitchBytes(std::int64_t rowElems) const {
    const std::int64_t bytes = rowElems * m_targetWidthBytes;
    if (bytes < 4 * kLineBytes) return bytes;
    return (ceilDiv(bytes, kLineBytes) | 1) * kLineBytes;  // An odd number of lines spreads a column over all sets.
}

std::int64_t RowLoader::scratchBytes(std::int64_t elementCount) const {
    return elementCount * (m_sourceWidthBytes + m_targetWidthBytes) + 3 * kSlackBytes;
}

void RowLoader::load(const Request& request, std::byte* scratch, std::byte* out) const {
    const bool native = !m_coding.bigEndian && m_coding.pitchBits > 4;
    if (native && m_cast.copies()) {
        m_kernels.copyRows({m_source, m_sourceEnd, request.baseElems, m_sourceWidthBytes, request.rowElems,
                            request.pitchBytes, m_fillWord},
                           request.rows, out);
    } else if (native && request.rowElems >= kLongRowElems) {
        castEachRow(request, out);
    } else {
        const std::int64_t count = std::ssize(request.rows) * request.rowElems;
        const bool packed = !request.padded && request.pitchBytes == request.rowElems * m_targetWidthBytes;
        std::byte* cast = packed ? out : scratch + roundUp(count * m_sourceWidthBytes + kSlackBytes, kLineBytes);
        gatherRaw(request, scratch);
        m_cast.run(scratch, count, cast);
        if (!packed) spreadWithFill(request, cast, out);
    }
}

void RowLoader::castEachRow(const Request& request, std::byte* out) const {
    const auto fill = [&](std::int64_t first, std::int64_t end) {
        const Row padding;
        if (first == end) return;
        m_kernels.copyRows({nullptr, nullptr, 0, m_targetWidthBytes, end - first, 0, m_fillWord}, {&padding, 1},
                           out + first * m_targetWidthBytes);
    };
    for (const Row& row : request.rows) {
        fill(0, row.first);
        if (row.end > 0) {
            m_cast.run(m_source + (request.baseElems + row.offsetElems + row.first) * m_sourceWidthBytes,
                       row.end - row.first, out + row.first * m_targetWidthBytes);
        }
        fill(row.end, request.rowElems);
        out += request.pitchBytes;
    }
}

void RowLoader::gatherRaw(const Request& request, std::byte* out) const {
    if (m_coding.pitchBits == 4) {
        for (const Row& row : request.rows) {
            for (std::int64_t column = 0; column < request.rowElems; ++column) {
                const bool data = column >= row.first && column < row.end;
                *out++ = static_cast<std::byte>(
                    data ? loadElement(m_source, request.baseElems + row.offsetElems + column, {4, 4}) : 0);
            }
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
    const std::byte* end = packed + std::ssize(request.rows) * request.rowElems * m_targetWidthBytes + kSlackBytes;
    const RowCopy copy{packed, end, 0, m_targetWidthBytes, request.rowElems, request.pitchBytes, m_fillWord};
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
    for (const std::int64_t byte : lineBytes) __builtin_prefetch(m_source + (baseBytes + byte));
}

}  // namespace layoutscope::cpu
