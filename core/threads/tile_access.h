#pragma once

// What happens when threads load their registers from a tile in memory. It is counted from addresses, for a buffer that
// starts on a boundary of 128 bytes; nothing is measured.
//
// NVIDIA's shared memory has 32 banks of 4-byte words. It serves a warp in phases of neighbouring lanes: all 32 for
// loads of up to 4 bytes, 16 for 8 bytes and 8 for 16 bytes. A phase takes as many passes as the most distinct words in
// one bank. So if lane r loads 16 bytes from row r of 128-byte rows, each of the 4 phases takes 8 passes.

#include <array>
#include <optional>

#include "core/threads/thread_layout.h"

namespace layoutscope {

inline constexpr int kWarpLanes = 32;
inline constexpr int kBankCount = 32;

struct AccessOptions {
    int widestVectorBytes = 16;  ///< 1, 2, 4, 8 or 16.
    /// Load 8 by 8 matrices of 16-bit words, where each lane gives the address of a 16-byte row.
    bool ldmatrix = false;
};

/// Lanes of one phase that want different words of one bank.
struct Collision {
    int bank = 0;
    int words = 0;
    std::uint32_t lanes = 0;  ///< A bit for each.
};

/// One load instruction of one warp.
struct WarpAccess {
    int warp = 0;  ///< Its lane l is the thread 32·warp + l.
    int load = 0;  ///< Into TileAccess::loads().
    /// The element at the address that each lane gives, or kNoElement for a lane that is idle.
    std::array<std::int32_t, kWarpLanes> firstElements{};
    int lanesPerPhase = kWarpLanes;
    int phases = 0;
    int passes = 0;                     ///< With no conflict, one for each phase.
    int ways = 0;                       ///< The passes of its worst phase.
    int sectors = 0;                    ///< The 32-byte pieces that it touches, which is what counts in global memory.
    std::vector<Collision> collisions;  ///< By phase, then by bank.
};

/// What a cell of the tile can be coloured or labelled by.
enum class TileKey { Thread, Warp, Lane, Register, Bank, Offset };

/// A thread layout and a memory layout of one tile. Everything is worked out when it is made.
class TileAccess {
public:
    /// Throws if the shapes differ, or if ldmatrix is asked for and cannot load these registers from this memory.
    TileAccess(ThreadLayout threads, Layout memory, DType dtype, AccessOptions options = {});

    [[nodiscard]] const ThreadLayout& threads() const { return m_threads; }
    [[nodiscard]] const Layout& memory() const { return m_memory; }
    [[nodiscard]] DType dtype() const { return m_dtype; }
    [[nodiscard]] const AccessOptions& options() const { return m_options; }

    /// Of each element.
    [[nodiscard]] const std::vector<std::int64_t>& elementSlots() const { return m_slots; }
    /// Threads and registers are those of the element's first owner, and -1 if it has none.
    [[nodiscard]] std::int64_t valueOf(TileKey key, std::int64_t element) const;
    /// The same for one owner of an element. @pre The register holds one.
    [[nodiscard]] std::int64_t valueOf(TileKey key, Owner owner) const;
    /// Every valueOf() is below this.
    [[nodiscard]] std::int64_t countOf(TileKey key) const;

    /// What a lane loads from its address: the widest aligned run that suits all threads, with registers in any order.
    [[nodiscard]] int vectorElements() const { return m_vectorElements; }
    [[nodiscard]] int vectorBits() const { return m_vectorElements * bitsOf(m_dtype); }
    /// The registers that each instruction fills. They are the same for all threads.
    [[nodiscard]] const std::vector<std::vector<int>>& loads() const { return m_loads; }
    /// Warp by warp, and load by load.
    [[nodiscard]] const std::vector<WarpAccess>& accesses() const { return m_accesses; }
    /// The one that fills a register.
    [[nodiscard]] const WarpAccess& accessOf(Owner owner) const;
    /// The lane of accessOf() whose address brings the register's element. Under ldmatrix it is not the owner's own.
    /// @pre The register holds an element.
    [[nodiscard]] int laneLoading(Owner owner) const;
    /// The first with the most ways.
    [[nodiscard]] const WarpAccess& worst() const;
    [[nodiscard]] bool hasConflicts() const { return worst().ways > 1; }
    /// Over all accesses: `total(&WarpAccess::passes)`.
    [[nodiscard]] std::int64_t total(int WarpAccess::* count) const;

private:
    void planVectors();
    void planMatrices();
    [[nodiscard]] std::int64_t slotAt(Owner owner) const;
    [[nodiscard]] bool groupRegisters(const std::vector<int>& bySlot, int width);
    [[nodiscard]] bool findMatrixRows(WarpAccess& access, int matrix, bool transposed) const;
    [[nodiscard]] int warpCount() const;

    ThreadLayout m_threads;
    Layout m_memory;
    DType m_dtype;
    AccessOptions m_options;
    std::vector<std::int64_t> m_slots;
    int m_vectorElements = 1;
    std::vector<std::vector<int>> m_loads;
    std::vector<int> m_loadOfRegister;
    std::vector<WarpAccess> m_accesses;
};

/// The bank of a slot's first byte.
[[nodiscard]] int bankOf(std::int64_t slot, DType dtype);

/// `load` is the most bytes at once, or "ldmatrix". If it is empty, the fragments of that name take ldmatrix, and all
/// else the widest loads. Throws on any other text.
[[nodiscard]] AccessOptions accessOptionsOf(const ThreadLayout& threads, std::string_view load = {});

}  // namespace layoutscope
