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
};

/// For a buffer of which only what is on screen is ever asked for: all but a small one are made piece by piece.
inline constexpr BufferLimits kLazyLimits{.wholeSlots = std::int64_t{1} << 20, .cachedPieces = 384};
/// The same, where each slot takes long to work out.
inline constexpr BufferLimits kDearLimits{.wholeSlots = 1 << 12, .pieceSlots = 1 << 12, .cachedPieces = 1024};

/// A backend's output, for reading at any slot: one buffer for an ordinary tensor, cached pieces for a huge one.
/// Safe to share between threads, each with its own Cursor.
class SlotBuffer {
public:
    /// Converts the whole result or its first piece, so it throws what Converter throws.
    SlotBuffer(Conversion conversion, Converter converter, const BufferLimits& limits = {},
               const std::stop_token& stop = {});

    /// Whether reading never has to convert.
    [[nodiscard]] bool isWhole() const { return m_whole; }
    /// Summed over the pieces that have been converted so far.
    [[nodiscard]] RunReport report() const;

    /// One slot, for no more than converting it and its neighbour: a whole piece may gather from a thousand pages of a
    /// file that is not in memory yet. For many slots, a Cursor is faster. Throws if converting fails.
    [[nodiscard]] std::uint64_t peekBits(std::int64_t slot) const;

    class Cursor {
    public:
        explicit Cursor(const SlotBuffer& buffer) : m_buffer(&buffer) {}

        /// Makes data() hold `slot`, and returns its offset there in elements. Throws if converting fails.
        std::int64_t seek(std::int64_t slot) {
            if (slot < m_range.begin || slot >= m_range.end) load(slot);
            return slot - m_range.begin;
        }
        [[nodiscard]] const std::byte* data() const { return m_data; }
        /// For a buffer of bytes that are 0 or 1.
        [[nodiscard]] bool isSet(std::int64_t slot) {
            const std::int64_t offset = seek(slot);
            return m_data[offset] != std::byte{0};
        }

    private:
        void load(std::int64_t slot);

        const SlotBuffer* m_buffer;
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

    Conversion m_conversion;
    Converter m_converter;
    bool m_whole;
    std::int64_t m_pieceSlots;
    std::size_t m_cachedPieces;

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
