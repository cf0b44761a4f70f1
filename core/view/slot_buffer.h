#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <unordered_map>

#include "core/convert/converter.h"

namespace layoutscope {

/// How much memory a SlotBuffer may take. Wider elements get fewer: past 2 bytes for a whole result, and past 4 for
/// the cache.
struct BufferLimits {
    std::int64_t wholeSlots = std::int64_t{1} << 24;  ///< A larger result is converted piece by piece, when read.
    std::int64_t pieceSlots = std::int64_t{1} << 14;  ///< Even.
    std::size_t cachedPieces = 768;
    std::int64_t stretchSlots = std::int64_t{1} << 22;  ///< A pass over much of it converts so many at once. Even.
};

/// For a buffer of which only what is on screen is ever asked for: all but a small one are made piece by piece.
inline constexpr BufferLimits kLazyLimits{.wholeSlots = std::int64_t{1} << 20, .cachedPieces = 384};
/// The same, where each slot takes long to work out.
inline constexpr BufferLimits kDearLimits{
    .wholeSlots = 1 << 12, .pieceSlots = 1 << 12, .cachedPieces = 1024, .stretchSlots = 1 << 16};

enum class SlotAccess {
    Near,       ///< Neighbours will be read too, so each slot brings its piece.
    Scattered,  ///< Each slot is worked out alone, and the reader calls checkIntact() afterwards.
};

/// A backend's output, for reading at any slot: one buffer for an ordinary tensor, cached pieces for a huge one.
/// Safe to share between threads, each with its own Cursor.
class SlotBuffer {
public:
    /// Converts the whole result or its first piece, so it throws what Converter throws.
    SlotBuffer(Conversion conversion, Converter converter, const BufferLimits& limits = {},
               const std::stop_token& stop = {});

    /// Whether reading never has to convert.
    [[nodiscard]] bool isWhole() const { return m_whole != nullptr; }
    /// Summed over what has been converted so far, except the small pieces that were kept off a named GPU.
    [[nodiscard]] RunReport report() const;
    /// Whether so many slots, and the others in their pieces, can be expected to stay in memory.
    [[nodiscard]] bool keeps(std::int64_t count) const {
        return isWhole() || count <= m_pieceSlots * static_cast<std::int64_t>(m_cachedPieces) / 4;
    }
    [[nodiscard]] std::int64_t stretchSlots() const { return m_stretchSlots; }
    /// Throws if the source's file has changed.
    void checkIntact() const { m_conversion.source.stored().storage->checkIntact(); }

    /// One slot. It takes no lock and runs no backend, so it never waits for another thread or a GPU. For many slots, a
    /// Cursor is faster. Throws if the source's file has changed.
    [[nodiscard]] std::uint64_t peekBits(std::int64_t slot) const;

    class Cursor {
    public:
        explicit Cursor(const SlotBuffer& buffer, SlotAccess access = SlotAccess::Near)
            : m_buffer(&buffer), m_access(access) {}

        [[nodiscard]] const SlotBuffer& buffer() const { return *m_buffer; }
        [[nodiscard]] DType dtype() const { return m_buffer->m_conversion.dtype; }

        /// Converts a range in one run, past the cache, into memory that serves again for the next call. Copies of the
        /// cursor share it, and must be gone by then. A range that needs no converting is read where it lies, so the
        /// reader calls checkIntact() afterwards. Throws what Converter throws.
        void hold(SlotRange range, const std::stop_token& stop);

        /// Makes data() hold `slot`, and returns its offset there in elements. Throws if converting fails.
        std::int64_t seek(std::int64_t slot) {
            if (slot < m_range.begin || slot >= m_range.end) load(slot);
            return slot - m_range.begin;
        }
        [[nodiscard]] const std::byte* data() const { return m_data; }
        /// Where data() ends.
        [[nodiscard]] std::int64_t endSlot() const { return m_range.end; }
        /// For a buffer of bytes that are 0 or 1.
        [[nodiscard]] bool isSet(std::int64_t slot) {
            const std::int64_t offset = seek(slot);
            return m_data[offset] != std::byte{0};
        }

    private:
        void load(std::int64_t slot);
        void useOwnMemory(std::int64_t count);

        const SlotBuffer* m_buffer;
        SlotAccess m_access;
        std::shared_ptr<Buffer> m_own;
        std::shared_ptr<const Buffer> m_piece;
        const std::byte* m_data = nullptr;
        SlotRange m_range;
    };

private:
    struct Piece {
        std::int64_t number = 0;
        std::shared_ptr<const Buffer> bytes;
    };

    [[nodiscard]] SlotRange rangeOf(std::int64_t pieceNumber) const;
    std::shared_ptr<const Buffer> piece(std::int64_t number, const std::stop_token& stop = {}) const;
    void convert(SlotRange range, std::span<std::byte> out, const std::stop_token& stop) const;

    Conversion m_conversion;
    Converter m_converter;
    std::shared_ptr<const Buffer> m_whole;
    std::int64_t m_pieceSlots;
    std::size_t m_cachedPieces;
    std::int64_t m_stretchSlots;
    /// Set after the first piece if a GPU was named. Small ranges then go to the CPU, or threads would queue for it.
    bool m_sparesGpu = false;

    mutable std::mutex m_mutex;
    mutable std::list<Piece> m_recent;  ///< Newest first.
    mutable std::unordered_map<std::int64_t, std::list<Piece>::iterator> m_byNumber;
    mutable RunReport m_report;
};

/// Ones in the slots of `to` whose element lies, in `from`, at positions [first, last] of a device axis; zeros in the
/// others and in padding. The converter makes it from a broadcast vector, at the speed of a copy.
[[nodiscard]] std::shared_ptr<const SlotBuffer> makeAxisMask(const Layout& from, std::size_t axis, std::int64_t first,
                                                             std::int64_t last, const Layout& to,
                                                             const BufferLimits& limits = {});

/// Ones in the slots of an array for which `isSet` is true. It is asked on any thread, as they are read.
[[nodiscard]] std::shared_ptr<const SlotBuffer> makeMaskWhere(const Shape& shape,
                                                              std::function<bool(std::int64_t slot)> isSet,
                                                              const BufferLimits& limits);

/// Ones in the slots that hold an element or a copy of one, zeros in padding.
[[nodiscard]] std::shared_ptr<const SlotBuffer> makeElementMask(const Layout& layout, const BufferLimits& limits = {});

}  // namespace layoutscope
