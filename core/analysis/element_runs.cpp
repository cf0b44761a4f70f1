#include "core/analysis/element_runs.h"

#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/convert/cpu/move_kernels.h"
#include "core/convert/plan.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

/// Enough for long rows of the source even where a layout interleaves its channels.
constexpr std::int64_t kStretchElems = std::int64_t{1} << 22;

/// The nests that read each element once. Empty if one needs a table, or if the tensor is too small to repay a plan.
std::vector<Nest> regularNestsOf(const Tensor& tensor) {
    std::vector<Nest> nests;
    if (tensor.layout().elementCount() <= kChunkElems) return nests;
    const Conversion toPlain{tensor, Layout::plain(tensor.shape()), tensor.dtype()};
    bool areRegular = true;
    forEachNest(toPlain, toPlain.allSlots(), [&](const Nest& nest) {
        areRegular = areRegular && nest.tables.empty() && nest.bounds.empty() && nest.loops.size() <= kMaxDeviceRank;
        if (areRegular) nests.push_back(nest);
    });
    if (!areRegular) nests.clear();
    return nests;
}

/// What a nest reads, in its order, as a strided array. Empty if that would start in the middle of a byte.
std::optional<Tensor> readBy(const Nest& nest, StoredArray array) {
    const std::int64_t firstBit = nest.sourceStart * array.coding().pitchBits;
    if (firstBit % 8 != 0) return std::nullopt;
    array.offsetBytes += firstBit / 8;
    array.shape.clear();
    array.strideElems.clear();
    for (const Loop& loop : nest.loops) {
        array.shape.push_back(loop.extent);
        array.strideElems.push_back(loop.sourceStride);
    }
    return Tensor(array);
}

/// The same reads, in the order of their addresses.
Nest followingSource(Nest nest) {
    for (Loop& loop : nest.loops) {
        nest.sourceStart += std::min<std::int64_t>(loop.sourceStride, 0) * (loop.extent - 1);
        loop.sourceStride = std::abs(loop.sourceStride);
    }
    std::ranges::stable_sort(nest.loops, std::greater(),
                             [](const Loop& loop) { return loop.sourceStride == 0 ? kMaxSize : loop.sourceStride; });
    std::int64_t inner = nest.pointCount();
    for (Loop& loop : nest.loops) loop.targetStride = inner /= loop.extent;
    nest.mergeLoops();
    return nest;
}

/// Tensors that together hold each element once.
std::vector<Tensor> partsInMemoryOrder(const Tensor& tensor) {
    std::vector<Tensor> parts;
    for (const Nest& nest : regularNestsOf(tensor)) {
        const std::optional<Tensor> part = readBy(followingSource(nest), tensor.stored());
        if (!part) return {tensor};
        parts.push_back(*part);
    }
    return parts.empty() ? std::vector{tensor} : parts;
}

/// The same elements at the same positions, with strides in place of a layout where they can say the same.
Tensor withoutLayout(const Tensor& tensor) {
    const std::vector<Nest> nests = regularNestsOf(tensor);
    return nests.size() == 1 ? readBy(nests.front(), tensor.stored()).value_or(tensor) : tensor;
}

bool isUnarranged(const Tensor& tensor) {
    return tensor.layout().text() == "plain";
}

/// Whether a short range of positions uses all of the memory that it touches.
bool followsMemory(const Tensor& tensor) {
    return isUnarranged(tensor) && std::ranges::is_sorted(tensor.stored().strideElems, std::greater());
}

/// Where the positions start in the storage, if they lie there as Elements do but for their alignment.
std::optional<std::int64_t> firstByteOf(const Tensor& tensor, SlotRange positions) {
    const StoredArray& stored = tensor.stored();
    const ElementCoding coding = stored.coding();
    if (!isUnarranged(tensor) || coding.bigEndian || coding.pitchBits == 4) return std::nullopt;
    if (stored.strideElems.empty()) return stored.offsetBytes + positions.begin * (coding.pitchBits / 8);
    const std::int64_t row = stored.shape.back();
    if (stored.strideElems.back() != 1 || positions.begin / row != (positions.end - 1) / row) return std::nullopt;
    return stored.offsetBytes + stored.offsetOf(positions.begin) * (coding.pitchBits / 8);
}

}  // namespace

const std::byte* elementsInPlace(const Tensor& tensor, SlotRange positions) {
    const Storage& storage = *tensor.stored().storage;
    const std::optional<std::int64_t> firstByte = firstByteOf(tensor, positions);
    if (!firstByte || storage.computed() != nullptr) return nullptr;
    const std::byte* first = storage.bytes().data() + *firstByte;
    return reinterpret_cast<std::uintptr_t>(first) % unpackedBytesOf(tensor.dtype()) == 0 ? first : nullptr;
}

Elements elementsAt(const Tensor& tensor, SlotRange positions, std::unique_ptr<Buffer>& room) {
    const int width = unpackedBytesOf(tensor.dtype());
    if (const std::byte* first = elementsInPlace(tensor, positions)) return {first, width, positions};

    const std::int64_t sizeBytes = positions.size() * width;
    const std::int64_t packedBytes = bitsOf(tensor.dtype()) == 4 ? bytesFor(tensor.dtype(), positions.size()) : 0;
    if (!room || std::ssize(room->bytes()) < sizeBytes + packedBytes)
        room = std::make_unique<Buffer>(sizeBytes + packedBytes);
    const std::span<std::byte> out = room->writable().first(sizeBytes);
    const ComputedStorage* computed = tensor.stored().storage->computed();
    if (const std::optional<std::int64_t> firstByte = firstByteOf(tensor, positions);
        firstByte && computed != nullptr) {
        computed->read(*firstByte, out);
        return {out.data(), width, positions};
    }
    static const Converter kCpu("cpu");
    const std::span<std::byte> packed = room->writable().subspan(sizeBytes, packedBytes);
    kCpu.convert({tensor, Layout::plain(tensor.shape()), tensor.dtype()}, positions, packedBytes > 0 ? packed : out);
    cpu::Prefetcher idle;
    if (packedBytes > 0) cpu::moveKernels().unpackNibbles(packed.data(), 0, positions.size(), out.data(), idle);
    return {out.data(), width, positions};
}

void reduceStretches(std::int64_t count, std::int64_t stretchElems, const std::function<void(SlotRange)>& prepare,
                     const std::function<MergeStep(SlotRange)>& summarise, const PassControl& control) {
    for (std::int64_t begin = 0; begin < count; begin += stretchElems) {
        if (control.stop.stop_requested()) throw Cancelled();
        const SlotRange stretch{begin, std::min(begin + stretchElems, count)};
        const auto shareAt = [&](std::int64_t at) { return static_cast<double>(at) / static_cast<double>(count); };
        prepare(stretch);
        reduceChunks(
            stretch.size(), [&](SlotRange chunk) { return summarise({begin + chunk.begin, begin + chunk.end}); },
            partOf(control, shareAt(stretch.begin), shareAt(stretch.end)));
    }
}

void reduceElements(std::span<const Tensor> tensors,
                    const std::function<MergeStep(std::span<const Elements>)>& summarise, const PassControl& control) {
    struct Reading {
        Tensor tensor;
        std::unique_ptr<Buffer> room;
        std::optional<Elements> stretch;  ///< Set where each chunk alone would read far more than it needs.
    };
    std::vector<Reading> readings;
    for (const Tensor& tensor : tensors) readings.push_back({withoutLayout(tensor)});
    const auto prepare = [&](SlotRange stretch) {
        for (Reading& each : readings) {
            each.tensor.stored().storage->checkIntact();
            if (!followsMemory(each.tensor)) each.stretch = elementsAt(each.tensor, stretch, each.room);
        }
    };
    const auto readChunk = [&](SlotRange chunk) {
        std::vector<std::unique_ptr<Buffer>> rooms(readings.size());
        std::vector<Elements> parts;
        parts.reserve(readings.size());
        for (const Reading& each : readings)
            parts.push_back(each.stretch ? each.stretch->part(chunk)
                                         : elementsAt(each.tensor, chunk, rooms[parts.size()]));
        return summarise(parts);
    };
    reduceStretches(tensors.front().layout().elementCount(), kStretchElems, prepare, readChunk, control);
    for (const Tensor& tensor : tensors) tensor.stored().storage->checkIntact();
}

void reduceUnordered(const Tensor& tensor, const std::function<MergeStep(const Elements&)>& summarise,
                     const PassControl& control) {
    const auto count = static_cast<double>(std::max<std::int64_t>(tensor.layout().elementCount(), 1));
    double done = 0;
    for (const Tensor& part : partsInMemoryOrder(tensor)) {
        const double before = std::exchange(done, done + static_cast<double>(part.layout().elementCount()));
        reduceElements(
            {&part, 1}, [&](std::span<const Elements> chunks) { return summarise(chunks.front()); },
            partOf(control, before / count, done / count));
    }
}

}  // namespace layoutscope
