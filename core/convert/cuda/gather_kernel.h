#pragma once

// The kernel that runs any nest: offset tables, every source coding, and every cast through castBits(). Threads follow
// the target's order, so stores coalesce; loads do only as far as the nest lets them. It is the slow case.

#include <cstdint>

#include "core/convert/cuda/kernel_support.h"

namespace layoutscope::gpu {

template <typename Memory>
class GatherThread {
public:
    LAYOUTSCOPE_KERNEL GatherThread(Memory& memory, const GatherLaunch& launch, const Buffers& buffers)
        : m_memory(memory), m_launch(launch), m_buffers(buffers) {}

    /// A 4-bit target must have been zeroed, because two threads may share one of its bytes.
    LAYOUTSCOPE_KERNEL void run(std::uint32_t block, std::uint32_t thread) {
        LAYOUTSCOPE_NO_UNROLL
        for (std::uint32_t i = 0; i < kBatch; ++i) {
            const std::uint32_t point = block * GatherLaunch::kBlockPoints + i * kBlockThreads + thread;
            if (point >= m_launch.pointCount) return;
            const std::int64_t offset = sourceOffsetOf(point);
            const bool padding = offset == GatherLaunch::kPadding;
            write(valueOf(m_launch.target, point), padding ? m_launch.fillBits : castBits(read(offset), m_launch.cast));
        }
    }

private:
    LAYOUTSCOPE_KERNEL std::int64_t valueOf(const GatherForm& form, std::uint32_t point) {
        std::int64_t value = form.start;
        LAYOUTSCOPE_NO_UNROLL
        for (std::uint32_t t = 0; t < form.termCount; ++t) {
            const auto term = entryOf<GatherTerm>(m_memory, m_buffers, form.termsAt, t);
            value += term.extent.remainder(term.inner.quotient(point)) * term.step;
        }
        return value;
    }

    LAYOUTSCOPE_KERNEL std::int64_t sourceOffsetOf(std::uint32_t point) {
        LAYOUTSCOPE_NO_UNROLL
        for (std::uint32_t b = 0; b < m_launch.boundCount; ++b) {
            const auto bound = entryOf<GatherForm>(m_memory, m_buffers, m_launch.boundsAt, b);
            const std::int64_t position = valueOf(bound, point);
            if (position < 0 || position >= bound.limit) return GatherLaunch::kPadding;
        }
        std::int64_t offset = valueOf(m_launch.source, point);
        LAYOUTSCOPE_NO_UNROLL
        for (std::uint32_t t = 0; t < m_launch.tableCount; ++t) {
            const auto table = entryOf<GatherForm>(m_memory, m_buffers, m_launch.tablesAt, t);
            const auto added = entryOf<std::int64_t>(m_memory, m_buffers, table.offsetsAt, valueOf(table, point));
            if (added == GatherLaunch::kPadding) return GatherLaunch::kPadding;
            offset += added;
        }
        return offset;
    }

    template <typename Bits>
    LAYOUTSCOPE_KERNEL std::uint64_t readAs(std::int64_t offset) {
        const Bits bits = m_memory.template load<Bits>(elementAt<Bits>(m_buffers.source, offset));
        if (!m_launch.coding.bigEndian) return bits;
        std::uint64_t swapped = 0;
        LAYOUTSCOPE_UNROLL
        for (unsigned byte = 0; byte < sizeof(Bits); ++byte) swapped = swapped << 8 | (bits >> 8 * byte & 0xFFU);
        return swapped;
    }

    LAYOUTSCOPE_KERNEL std::uint64_t read(std::int64_t offset) {
        switch (m_launch.coding.pitchBits) {
            case 4:
                return readAs<std::uint8_t>(offset >> 1) >> (offset & 1) * 4 & 15U;
            case 8:
                return readAs<std::uint8_t>(offset) & lowBits(m_launch.coding.valueBits);
            case 16:
                return readAs<std::uint16_t>(offset);
            case 32:
                return readAs<std::uint32_t>(offset);
            default:
                return readAs<std::uint64_t>(offset);
        }
    }

    template <typename Bits>
    LAYOUTSCOPE_KERNEL void writeAs(std::int64_t slot, std::uint64_t bits) {
        m_memory.store(elementAt<Bits>(m_buffers.target, slot), static_cast<Bits>(bits));
    }

    LAYOUTSCOPE_KERNEL void write(std::int64_t slot, std::uint64_t bits) {
        switch (m_launch.cast.to.bits) {
            case 4:
                return m_memory.orWord(elementAt<std::uint32_t>(m_buffers.target, slot >> 3),
                                       static_cast<std::uint32_t>(bits) << (slot & 7) * 4);
            case 8:
                return writeAs<std::uint8_t>(slot, bits);
            case 16:
                return writeAs<std::uint16_t>(slot, bits);
            case 32:
                return writeAs<std::uint32_t>(slot, bits);
            default:
                return writeAs<std::uint64_t>(slot, bits);
        }
    }

    Memory& m_memory;
    const GatherLaunch& m_launch;
    const Buffers& m_buffers;
};

}  // namespace layoutscope::gpu
