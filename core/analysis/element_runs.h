#pragma once

// How a pass reads a tensor at the speed of memory: elements stay where they lie if they can, and become numbers a
// short run at a time, so that all that looks at a run finds it in the first-level cache.

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "core/analysis/element_stream.h"

namespace layoutscope {

namespace cpu {
class RunCast;
}

/// The most elements in a run.
inline constexpr std::int64_t kMostRunElems = std::int64_t{1} << 12;

/// Space for the numbers of one run.
template <typename T>
struct alignas(64) RunRoom : std::array<T, kMostRunElems> {};

/// Elements of one dtype at consecutive positions: aligned, little-endian, and with a whole byte for a 4-bit one.
struct Elements {
    const std::byte* data = nullptr;
    int widthBytes = 1;
    SlotRange positions;

    [[nodiscard]] Elements part(SlotRange inside) const {
        return {data + (inside.begin - positions.begin) * widthBytes, widthBytes, inside};
    }
};

/// Calls `visit` with each run of a range, in order.
template <typename Visit>
void forEachRun(SlotRange range, const Visit& visit) {
    for (std::int64_t begin = range.begin; begin < range.end; begin += kMostRunElems)
        visit(SlotRange{begin, std::min(begin + kMostRunElems, range.end)});
}

/// Gives runs of elements as numbers. 64-bit integers are rounded to float64. Cheap to copy; safe to share.
class RunDecoder {
public:
    explicit RunDecoder(DType stored) : RunDecoder(stored, stored, {}) {}
    /// The elements as they are after a cast.
    RunDecoder(DType stored, DType dtype, const CastOptions& cast);
    /// The values that a cast aims at: x·scale + bias.
    [[nodiscard]] static RunDecoder ofIntended(DType stored, const CastOptions& cast);

    [[nodiscard]] bool givesFloats() const { return m_givesFloats; }

    /// The result lies in `room`, or is the run itself. @pre T is double, or float if givesFloats().
    template <typename T>
    [[nodiscard]] std::span<const T> operator()(const Elements& run, RunRoom<T>& room) const;

    /// Calls `visit(numbers, firstPosition)` for each run, with a span of the narrower type that holds them.
    template <typename Visit>
    void forEach(const Elements& elements, const Visit& visit) const {
        const auto visitAs = [&]<typename T>(T) {
            RunRoom<T> room;
            forEachRun(elements.positions, [&](SlotRange run) { visit((*this)(elements.part(run), room), run.begin); });
        };
        m_givesFloats ? visitAs(float{}) : visitAs(double{});
    }

private:
    DType m_dtype;
    bool m_givesFloats;
    std::shared_ptr<const cpu::RunCast> m_cast;  ///< Each is null where it would change nothing.
    std::shared_ptr<const cpu::RunCast> m_toFloat;
};

/// A tensor's elements at row-major positions, if its own memory holds them as Elements; else null.
[[nodiscard]] const std::byte* elementsInPlace(const Tensor& tensor, SlotRange positions);

/// Those, or else a copy in `room`, which grows as needed. The caller asks the storage afterwards whether it is intact.
/// @pre The range starts at an even position.
[[nodiscard]] Elements elementsAt(const Tensor& tensor, SlotRange positions, std::unique_ptr<Buffer>& room);

/// The step that merges a chunk's result, as in reduceChunks().
using MergeStep = std::function<void()>;

/// reduceChunks(), but `prepare` is first called on this thread with each stretch of chunks. @pre The length is even.
void reduceStretches(std::int64_t count, std::int64_t stretchElems, const std::function<void(SlotRange)>& prepare,
                     const std::function<MergeStep(SlotRange)>& summarise, const PassControl& control);

/// reduceChunks() over tensors of one shape: `summarise` gets a chunk of each. Throws an Error if a file changed.
void reduceElements(std::span<const Tensor> tensors,
                    const std::function<MergeStep(std::span<const Elements>)>& summarise, const PassControl& control);

/// The same for a pass that needs no positions. It gets each element once, in the order of memory if that can be.
void reduceUnordered(const Tensor& tensor, const std::function<MergeStep(const Elements&)>& summarise,
                     const PassControl& control);

}  // namespace layoutscope
