#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/convert/converter.h"

namespace layoutscope {

/// How a long pass is stopped and watched.
struct PassControl {
    std::stop_token stop;
    std::function<void(double)> progress;  ///< Gets the share that is done, on the calling thread. May be empty.
};

/// For a pass that takes the progress from one share to another. `whole` must outlive it.
[[nodiscard]] inline PassControl partOf(const PassControl& whole, double from, double to) {
    if (!whole.progress) return whole;
    return {whole.stop, [&whole, from, to](double share) { whole.progress(from + share * (to - from)); }};
}

/// Reads a tensor's logical elements in row-major order, whatever its layout and strides. Safe to share between
/// threads.
class ElementStream {
public:
    explicit ElementStream(const Tensor& tensor) : ElementStream(tensor, tensor.dtype(), {}) {}
    /// The elements as they are after a cast.
    ElementStream(const Tensor& tensor, DType dtype, const CastOptions& cast);

    /// @pre The range is not empty and starts at an even position.
    [[nodiscard]] std::vector<double> values(SlotRange positions) const;

private:
    Conversion m_toPlain;
    Converter m_converter{"cpu"};
};

/// The most positions that reduceChunks() hands to one call.
inline constexpr std::int64_t kChunkElems = std::int64_t{1} << 16;

/// Calls `summarise` on all cores for each number below `count`. Each call returns the step that merges its result, and
/// those run in order on the calling thread, so sums do not depend on timing. Throws Cancelled when asked to stop.
void reducePieces(std::int64_t count, const std::function<std::function<void()>(std::int64_t)>& summarise,
                  const PassControl& control);

/// The same, for chunks that cover the positions [0, count).
void reduceChunks(std::int64_t count, const std::function<std::function<void()>(SlotRange)>& summarise,
                  const PassControl& control);

/// The first position after `after` that matches, going round the end of [0, count). `firstIn` is called on all cores
/// with chunks that start at an even position, and gives its chunk's first match at or past `from`.
[[nodiscard]] std::optional<std::int64_t> findNextPosition(
    std::int64_t count, std::int64_t after,
    const std::function<std::optional<std::int64_t>(SlotRange chunk, std::int64_t from)>& firstIn,
    const PassControl& control);

}  // namespace layoutscope
