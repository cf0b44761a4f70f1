#pragma once

// The two kernels that give a block one tile. The host has worked out every address inside a tile (tile_tables.h), so
// a block only finds its tile's origin, in 64 bits, and follows small tables that stay in the L1 cache.
//
// Runs:       source vectors go straight to the target.
// Transpose:  stageTile() copies the aligned source vectors that the tile touches into shared memory. After a barrier,
//             writeTile() collects each target vector from there, casts it and stores it. A tile may span any number
//             of loops, so three channels or a 3x3 kernel fill it as well as two long axes do.
//
// With an odd pitch, a tile starts some elements further into a source vector than the first tile does. It lies in
// shared memory shifted by that drift, so the same tables serve. An unaligned target is stored an element at a time.

#include <cstdint>

#include "core/convert/cuda/casts.h"

namespace layoutscope::gpu {

struct TileOrigin {
    const TilePart& part;
    std::int64_t source;
    std::int64_t target;
};

LAYOUTSCOPE_KERNEL TileOrigin locateTile(const TileLaunch& launch, std::uint32_t block) {
    std::uint32_t index = 0;
    LAYOUTSCOPE_NO_UNROLL
    while (index + 1 < launch.partCount && block >= launch.parts[index + 1].firstBlock) ++index;
    const TilePart& part = launch.parts[index];
    TileOrigin origin{part, part.sourceStart, part.targetStart};
    std::uint32_t rest = block - part.firstBlock;
    LAYOUTSCOPE_NO_UNROLL
    for (std::uint32_t l = 0; l < part.loopCount; ++l) {
        const GridLoop& loop = part.loops[l];
        const std::uint32_t counter = loop.count.remainder(rest);
        rest = loop.count.quotient(rest);
        origin.source += counter * loop.sourceStep;
        origin.target += counter * loop.targetStep;
    }
    return origin;
}

/// One thread's work on one tile.
template <typename Cast, typename Memory>
class TileThread {
public:
    LAYOUTSCOPE_KERNEL TileThread(Memory& memory, const TileLaunch& launch, const Buffers& buffers, std::uint32_t block,
                                  std::uint32_t thread)
        : m_memory(memory),
          m_constants(launch.constants),
          m_buffers(buffers),
          m_origin(locateTile(launch, block)),
          m_thread(thread) {}

    LAYOUTSCOPE_KERNEL void copyRuns() {
        const std::uint32_t count = m_origin.part.writeCount;
        LAYOUTSCOPE_NO_UNROLL
        for (std::uint32_t first = m_thread; first < count; first += kBatch * kBlockThreads) {
            RunMove moves[kBatch];
            loadBatch(moves, m_origin.part.writesAt, first, count);
            SourceVector vectors[kBatch] = {};
            LAYOUTSCOPE_UNROLL
            for (std::uint32_t i = 0; i < kBatch; ++i) {
                if (first + i * kBlockThreads < count && moves[i].sourceOffset != RunMove::kPadding) {
                    vectors[i] = m_memory.template load<SourceVector>(sourceAt(moves[i].sourceOffset));
                }
            }
            LAYOUTSCOPE_UNROLL
            for (std::uint32_t i = 0; i < kBatch; ++i) {
                if (first + i * kBlockThreads >= count) break;
                const bool padding = moves[i].sourceOffset == RunMove::kPadding;
                m_memory.store(targetAt(moves[i].targetOffset), padding ? fillVector() : castVector(vectors[i]));
            }
        }
    }

    LAYOUTSCOPE_KERNEL void stageTile() {
        if (m_origin.part.readsVectors) {
            stageAs<Vector<std::uint8_t, kVectorBytes>>();
        } else {
            stageAs<Source>();
        }
    }

    LAYOUTSCOPE_KERNEL void writeTile() {
        switch (m_origin.part.writeMode) {
            case WriteMode::Whole:
                return writeAs<WriteMode::Whole>();
            case WriteMode::Gathered:
                return writeAs<WriteMode::Gathered>();
            case WriteMode::Padded:
                return writeAs<WriteMode::Padded>();
            case WriteMode::Elements:
                if constexpr (kBitsOf<Target> >= 8) writeAs<WriteMode::Elements>();
        }
    }

private:
    using Source = typename Cast::Source;
    using Target = typename Cast::Target;
    using SourceVector = Vector<Source, Cast::kLanes>;
    using TargetVector = Vector<Target, Cast::kLanes>;
    using Pattern = Vector<std::uint16_t, Cast::kLanes>;

    [[nodiscard]] LAYOUTSCOPE_KERNEL std::int32_t drift() const {
        const auto lanes = static_cast<std::uint32_t>(m_origin.part.readsVectors ? kVectorBits / kBitsOf<Source> : 1);
        return static_cast<std::int32_t>((m_origin.source - m_origin.part.sourceStart) & (lanes - 1));
    }

    [[nodiscard]] LAYOUTSCOPE_KERNEL const std::byte* sourceAt(std::int32_t offset) const {
        return elementAt<Source>(m_buffers.source, m_origin.source + offset);
    }
    [[nodiscard]] LAYOUTSCOPE_KERNEL std::byte* targetAt(std::int32_t offset) const {
        return elementAt<Target>(m_buffers.target, m_origin.target + offset);
    }

    /// The thread's next entries of a table. Past its end they repeat the last, so that no load waits for a branch.
    template <typename Entry>
    LAYOUTSCOPE_KERNEL void loadBatch(Entry (&entries)[kBatch], std::uint32_t tableAt, std::uint32_t first,
                                      std::uint32_t count) {
        LAYOUTSCOPE_UNROLL
        for (std::uint32_t i = 0; i < kBatch; ++i) {
            const std::uint32_t index = first + i * kBlockThreads;
            entries[i] = entryOf<Entry>(m_memory, m_buffers, tableAt, index < count ? index : count - 1);
        }
    }

    LAYOUTSCOPE_KERNEL Target cast(Source bits) { return Cast::apply(bits, m_constants, m_memory, m_buffers); }

    LAYOUTSCOPE_KERNEL TargetVector castVector(const SourceVector& vector) {
        if constexpr (Cast::kMoves) {
            return vector;
        } else {
            TargetVector result{};
            LAYOUTSCOPE_UNROLL
            for (int lane = 0; lane < Cast::kLanes; ++lane) result.set(lane, cast(vector.get(lane)));
            return result;
        }
    }

    [[nodiscard]] LAYOUTSCOPE_KERNEL TargetVector fillVector() const {
        TargetVector result{};
        LAYOUTSCOPE_UNROLL
        for (int lane = 0; lane < Cast::kLanes; ++lane) result.set(lane, static_cast<Target>(m_constants.fillBits));
        return result;
    }

    /// Visits the entries of a table that are this thread's.
    template <typename Entry, typename Visitor>
    LAYOUTSCOPE_KERNEL void forEachEntry(std::uint32_t tableAt, std::uint32_t count, const Visitor& visit) {
        LAYOUTSCOPE_NO_UNROLL
        for (std::uint32_t first = m_thread; first < count; first += kBatch * kBlockThreads) {
            Entry entries[kBatch];
            loadBatch(entries, tableAt, first, count);
            LAYOUTSCOPE_UNROLL
            for (std::uint32_t i = 0; i < kBatch; ++i) {
                if (first + i * kBlockThreads >= count) break;
                visit(entries[i]);
            }
        }
    }

    template <typename Unit>
    LAYOUTSCOPE_KERNEL void stageAs() {
        const std::int32_t elements = drift();
        forEachEntry<TileRead>(m_origin.part.readsAt, m_origin.part.readCount, [&](const TileRead& read) {
            if (elements >= read.neededBelow && elements < read.neededFrom) return;
            m_memory.template stage<Unit>(read.sharedByte, sourceAt(read.sourceOffset - elements));
        });
    }

    LAYOUTSCOPE_KERNEL Source stagedElement(std::uint32_t offset) {
        if constexpr (kBitsOf<Source> == 4) {
            return static_cast<Source>(m_memory.template loadShared<std::uint8_t>(offset / 2) >> offset % 2 * 4 & 15);
        } else {
            return m_memory.template loadShared<Source>(byteOf<Source>(offset));
        }
    }

    /// Padding reads a staged element too, and drops it, which keeps the warp together.
    template <bool MayBePadding>
    LAYOUTSCOPE_KERNEL Target collectElement(std::uint32_t base, std::uint32_t step) {
        const std::uint32_t flag = MayBePadding ? step & TileWrite::kPaddingFlag : 0;
        const Target bits = cast(stagedElement(base + (step ^ flag)));
        return flag != 0 ? static_cast<Target>(m_constants.fillBits) : bits;
    }

    template <WriteMode Mode>
    LAYOUTSCOPE_KERNEL void writeEntry(std::byte* target, std::uint32_t base, std::uint32_t pattern) {
        if constexpr (Mode == WriteMode::Whole) {
            m_memory.store(target, castVector(m_memory.template loadShared<SourceVector>(byteOf<Source>(base))));
        } else {
            const auto steps = entryOf<Pattern>(m_memory, m_buffers, m_origin.part.patternsAt, pattern);
            TargetVector result{};
            LAYOUTSCOPE_UNROLL
            for (int lane = 0; lane < Cast::kLanes; ++lane) {
                const std::uint32_t step = steps.get(lane);
                if constexpr (Mode != WriteMode::Elements) {
                    result.set(lane, collectElement<(Mode == WriteMode::Padded)>(base, step));
                } else if (step != TileWrite::kAbsent) {
                    m_memory.store(elementAt<Target>(target, std::int64_t{lane} * kWarpThreads),
                                   collectElement<true>(base, step));
                }
            }
            if constexpr (Mode != WriteMode::Elements) m_memory.store(target, result);
        }
    }

    template <WriteMode Mode>
    LAYOUTSCOPE_KERNEL void writeAs() {
        const std::int32_t elements = drift();
        forEachEntry<TileWrite>(m_origin.part.writesAt, m_origin.part.writeCount, [&](const TileWrite& write) {
            writeEntry<Mode>(targetAt(write.targetOffset), write.sharedOffset + elements, write.pattern);
        });
    }

    Memory& m_memory;
    const CastConstants& m_constants;
    const Buffers& m_buffers;
    TileOrigin m_origin;
    std::uint32_t m_thread;
};

}  // namespace layoutscope::gpu
