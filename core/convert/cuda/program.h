#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/convert/cuda/device.h"
#include "core/convert/cuda/launch.h"
#include "core/convert/cuda/tile_tables.h"
#include "core/convert/plan.h"

namespace layoutscope::gpu {

using Launch = std::variant<TileLaunch, GatherLaunch>;

/// The launches that carry out some nests of one conversion, and the tables that they need on the card.
class Program {
public:
    /// `cache` may be null. It is used by add() alone.
    explicit Program(const Conversion& conversion, TileTableCache* cache = nullptr);

    /// Cuts the nest into regions of equal tiles. What is left over, or irregular, goes to the gather kernel.
    void add(const Nest& nest);

    /// They write different slots, so their order does not matter.
    [[nodiscard]] const std::vector<Launch>& launches() const { return m_launches; }
    [[nodiscard]] const std::vector<std::byte>& tables() const { return m_tables; }

    /// @pre `buffers.tables` holds a copy of tables(), and a 4-bit target is zero.
    void enqueue(Device& device, const Buffers& buffers) const;

private:
    void addSimplified(const Nest& nest);
    bool addTiled(const Nest& nest, std::int64_t maxTilePoints);
    bool addPart(const Nest& nest, const TileShape& shape, const TileTables& tables);
    TileLaunch& launchWithRoom(TileKernel kernel, std::int64_t blockCount);
    void addGathered(const Nest& nest);
    GatherForm gatherForm(const LinearForm& form, const Nest& nest);
    /// Returns where the entries lie in tables().
    template <typename Entry>
    std::uint32_t appendTable(const std::vector<Entry>& entries);

    TileTableCache* m_cache;
    ScalarCast m_cast;
    ElementCoding m_coding;
    std::optional<CastKind> m_castKind;  ///< Empty if only the gather kernel can do the cast.
    CastConstants m_constants;
    int m_partCount = 0;
    std::vector<Launch> m_launches;
    std::vector<std::byte> m_tables;
};

}  // namespace layoutscope::gpu
