#include "core/analysis/element_stream.h"

#include <algorithm>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/base/right_of_way.h"
#include "core/values/value_decoder.h"

namespace layoutscope {

ElementStream::ElementStream(const Tensor& tensor, DType dtype, const CastOptions& cast)
    : m_toPlain{.source = tensor, .layout = Layout::plain(tensor.shape()), .dtype = dtype, .cast = cast} {}

std::vector<double> ElementStream::values(SlotRange positions) const {
    std::vector<std::byte> bytes(bytesFor(m_toPlain.dtype, positions.size()));
    m_converter.convert(m_toPlain, positions, bytes);
    const ValueDecoder decoder(m_toPlain.dtype);
    std::vector<double> values(positions.size());
    for (std::int64_t i = 0; i < positions.size(); ++i) values[i] = decoder(bytes.data(), i);
    return values;
}

void reducePieces(std::int64_t count, const std::function<std::function<void()>(std::int64_t)>& summarise,
                  const PassControl& control) {
    const std::int64_t largestBatch = std::max(64, 8 * workerCount());
    // The first batch is small, as what it finds, such as the largest error so far, spares the others work.
    for (std::int64_t first = 0, batch = 2; first < count; first += std::exchange(batch, largestBatch)) {
        std::vector<std::function<void()>> merges(std::min(batch, count - first));
        parallelFor(std::ssize(merges), 1, [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t i = begin; i < end; ++i) {
                giveWay();
                if (control.stop.stop_requested()) throw Cancelled();
                merges[i] = summarise(first + i);
            }
        });
        for (const auto& merge : merges) merge();
        if (control.progress) {
            control.progress(static_cast<double>(first + std::ssize(merges)) / static_cast<double>(count));
        }
    }
}

void reduceChunks(std::int64_t count, const std::function<std::function<void()>(SlotRange)>& summarise,
                  const PassControl& control) {
    const auto summariseChunk = [&](std::int64_t chunk) {
        return summarise({chunk * kChunkElems, std::min((chunk + 1) * kChunkElems, count)});
    };
    reducePieces(ceilDiv(count, kChunkElems), summariseChunk, control);
}

std::optional<std::int64_t> findNextPosition(
    std::int64_t count, std::int64_t after,
    const std::function<std::optional<std::int64_t>(SlotRange chunk, std::int64_t from)>& firstIn,
    const PassControl& control) {
    const std::int64_t stretchElems = kChunkElems * 8 * workerCount();
    std::optional<std::int64_t> found;
    std::int64_t searched = 0;
    for (const SlotRange part : {SlotRange{after + 1, count}, SlotRange{0, after + 1}}) {
        for (std::int64_t start = part.begin / 2 * 2; !found && start < part.end; start += stretchElems) {
            const auto search = [&](SlotRange chunk) {
                const SlotRange positions{start + chunk.begin, start + chunk.end};
                return [&found, first = firstIn(positions, std::max(positions.begin, part.begin))] {
                    if (!found) found = first;
                };
            };
            const std::int64_t length = std::min(stretchElems, part.end - start);
            reduceChunks(length, search, {control.stop});
            searched += length;
            if (control.progress) control.progress(static_cast<double>(searched) / static_cast<double>(count + 1));
        }
    }
    return found;
}

}  // namespace layoutscope
