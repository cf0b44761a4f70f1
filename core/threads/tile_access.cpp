#include "core/threads/tile_access.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/slots.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/threads/bank_rule.h"
#include "core/threads/register_table.h"

namespace layoutscope {
namespace {

constexpr int kWidestLoadBits = 128;
constexpr int kMatrixRows = 8;
constexpr int kMatricesPerLoad = 4;
constexpr int kRegisterBits = 32;

}  // namespace

TileAccess::TileAccess(ThreadLayout threads, Layout memory, DType dtype, AccessOptions options)
    : m_threads(std::move(threads)), m_memory(std::move(memory)), m_dtype(dtype), m_options(options) {
    if (m_threads.shape() != m_memory.shape()) {
        fail("the threads hold {}, but the memory holds {}", shapeText(m_threads.shape()), shapeText(m_memory.shape()));
    }
    if (!isPowerOfTwo(options.widestVectorBytes) || options.widestVectorBytes > kWidestLoadBits / 8)
        fail("a load has 1, 2, 4, 8 or 16 bytes, not {}", options.widestVectorBytes);
    m_slots = slotsOfElements(m_memory);
    m_loadOfRegister.resize(m_threads.registerCount());
    options.ldmatrix ? planMatrices() : planVectors();
    for (WarpAccess& access : m_accesses) {
        LaneAddresses addresses{};
        std::ranges::transform(access.firstElements, addresses.begin(), [&](std::int32_t element) -> std::int64_t {
            return element == ThreadLayout::kNoElement ? -1 : m_slots[element] * bitsOf(m_dtype) / 8;
        });
        countPasses(access, addresses, vectorBits() / 8, options.ldmatrix);
    }
}

int TileAccess::warpCount() const {
    return static_cast<int>(ceilDiv(m_threads.threadCount(), kWarpLanes));
}

/// -1 if there is no such thread, or the register holds nothing.
std::int64_t TileAccess::slotAt(Owner owner) const {
    const std::int32_t element =
        owner.thread < m_threads.threadCount() ? m_threads.elementAt(owner) : ThreadLayout::kNoElement;
    return element == ThreadLayout::kNoElement ? -1 : m_slots[element];
}

/// Groups the registers as the first thread's slots suggest, and returns whether each group is then an aligned run of
/// `width` slots in every thread.
bool TileAccess::groupRegisters(const std::vector<int>& bySlot, int width) {
    if (std::ssize(bySlot) % width != 0) return false;
    m_loads.clear();
    for (auto first = bySlot.begin(); first != bySlot.end(); first += width) m_loads.emplace_back(first, first + width);
    for (int thread = 0; thread < m_threads.threadCount() && width > 1; ++thread) {
        for (const std::vector<int>& registers : m_loads) {
            const std::int64_t first = slotAt({thread, registers[0]});
            if (first > 0 && first % width != 0) return false;
            for (int at = 1; at < width; ++at) {
                if (slotAt({thread, registers[at]}) != (first < 0 ? -1 : first + at)) return false;
            }
        }
    }
    return true;
}

void TileAccess::planVectors() {
    // A register that has another's slot in every thread needs no load of its own.
    std::vector<std::pair<std::int64_t, int>> sorted;
    sorted.reserve(m_threads.registerCount());
    for (int reg = 0; reg < m_threads.registerCount(); ++reg) sorted.emplace_back(slotAt({0, reg}), reg);
    std::ranges::sort(sorted);
    const auto alwaysSame = [&](int reg, int other) {
        for (int thread = 0; thread < m_threads.threadCount(); ++thread) {
            if (slotAt({thread, reg}) != slotAt({thread, other})) return false;
        }
        return true;
    };
    const auto holdsNothing = [&](int reg) {
        for (int thread = 0; thread < m_threads.threadCount(); ++thread) {
            if (slotAt({thread, reg}) >= 0) return false;
        }
        return true;
    };
    std::vector<int> bySlot;
    std::vector<std::pair<int, int>> copies;
    for (const auto& [slot, reg] : sorted) {
        if (holdsNothing(reg)) continue;
        if (!bySlot.empty() && alwaysSame(reg, bySlot.back())) {
            copies.emplace_back(reg, bySlot.back());
        } else {
            bySlot.push_back(reg);
        }
    }

    m_vectorElements = std::max(m_options.widestVectorBytes * 8 / bitsOf(m_dtype), 1);
    while (!groupRegisters(bySlot, m_vectorElements)) m_vectorElements /= 2;
    std::ranges::sort(m_loads);
    for (int load = 0; load < std::ssize(m_loads); ++load) {
        for (const int reg : m_loads[load]) m_loadOfRegister[reg] = load;
    }
    for (const auto& [copy, original] : copies) m_loadOfRegister[copy] = m_loadOfRegister[original];
    for (int warp = 0; warp < warpCount(); ++warp) {
        for (int load = 0; load < std::ssize(m_loads); ++load) {
            WarpAccess& access = m_accesses.emplace_back(WarpAccess{warp, load});
            for (int lane = 0; lane < kWarpLanes; ++lane) {
                const Owner owner{warp * kWarpLanes + lane, m_loads[load][0]};
                access.firstElements[lane] = slotAt(owner) < 0 ? ThreadLayout::kNoElement : m_threads.elementAt(owner);
            }
        }
    }
}

/// Gives lanes 8·matrix and up the rows of one matrix. False unless each row is 16 aligned bytes.
bool TileAccess::findMatrixRows(WarpAccess& access, int matrix, bool transposed) const {
    const int perWord = m_vectorElements / 4;
    if (transposed && perWord != 2) return false;
    for (int row = 0; row < kMatrixRows; ++row) {
        std::int64_t first = 0;
        for (int column = 0; column < m_vectorElements; ++column) {
            const int lane = transposed ? column * 4 + row / 2 : row * 4 + column / perWord;
            const int part = transposed ? row % 2 : column % perWord;
            const Owner owner{access.warp * kWarpLanes + lane, m_loads[access.load][matrix * perWord + part]};
            if (column == 0) first = slotAt(owner);
            if (first < 0 || first % m_vectorElements != 0 || slotAt(owner) != first + column) return false;
            if (column == 0) access.firstElements[matrix * kMatrixRows + row] = m_threads.elementAt(owner);
        }
    }
    return true;
}

void TileAccess::planMatrices() {
    const int perWord = kRegisterBits / bitsOf(m_dtype);
    if (perWord == 0 || m_threads.registerCount() % perWord != 0)
        fail("ldmatrix fills whole 32-bit registers, and these threads' {} elements do not", nameOf(m_dtype));
    m_vectorElements = kWidestLoadBits / bitsOf(m_dtype);
    for (int reg = 0; reg < m_threads.registerCount(); ++reg) {
        if (reg % (kMatricesPerLoad * perWord) == 0) m_loads.emplace_back();
        m_loads.back().push_back(reg);
        m_loadOfRegister[reg] = static_cast<int>(m_loads.size()) - 1;
    }
    for (int warp = 0; warp < warpCount(); ++warp) {
        for (int load = 0; load < std::ssize(m_loads); ++load) {
            WarpAccess& access = m_accesses.emplace_back(WarpAccess{warp, load});
            access.firstElements.fill(ThreadLayout::kNoElement);
            for (int matrix = 0; matrix < std::ssize(m_loads[load]) / perWord; ++matrix) {
                if (findMatrixRows(access, matrix, false) || findMatrixRows(access, matrix, true)) continue;
                fail("ldmatrix cannot fill register {} of warp {}: its 8 rows are not each 16 aligned bytes in memory",
                     m_loads[load][static_cast<std::size_t>(matrix) * perWord], warp);
            }
        }
    }
}

std::int64_t TileAccess::valueOf(TileKey key, std::int64_t element) const {
    if (key == TileKey::Offset) return m_slots[element];
    if (key == TileKey::Bank) return bankOf(m_slots[element], m_dtype);
    const std::span<const Owner> owners = m_threads.ownersOf(element);
    return owners.empty() ? -1 : valueOf(key, owners[0]);
}

std::int64_t TileAccess::valueOf(TileKey key, Owner owner) const {
    if (key == TileKey::Offset || key == TileKey::Bank) return valueOf(key, m_threads.elementAt(owner));
    if (key == TileKey::Register) return owner.reg;
    if (key == TileKey::Thread) return owner.thread;
    const int lanes = m_threads.lanesPerWarp();
    return key == TileKey::Warp ? owner.thread / lanes : owner.thread % lanes;
}

std::int64_t TileAccess::countOf(TileKey key) const {
    if (key == TileKey::Offset) return m_memory.slotCount();
    if (key == TileKey::Bank) return kBankCount;
    if (key == TileKey::Register) return m_threads.registerCount();
    if (key == TileKey::Thread) return m_threads.threadCount();
    return key == TileKey::Warp ? ceilDiv(m_threads.threadCount(), m_threads.lanesPerWarp()) : m_threads.lanesPerWarp();
}

const WarpAccess& TileAccess::accessOf(Owner owner) const {
    return m_accesses[owner.thread / kWarpLanes * m_loads.size() + m_loadOfRegister[owner.reg]];
}

int TileAccess::laneLoading(Owner owner) const {
    if (!m_options.ldmatrix) return owner.thread % kWarpLanes;
    const auto& rows = accessOf(owner).firstElements;
    const auto holdsIt = [&](std::int32_t first) {
        return first != ThreadLayout::kNoElement &&
               m_slots[first] / m_vectorElements == slotAt(owner) / m_vectorElements;
    };
    return static_cast<int>(std::ranges::find_if(rows, holdsIt) - rows.begin());
}

const WarpAccess& TileAccess::worst() const {
    return *std::ranges::max_element(m_accesses, {}, &WarpAccess::ways);
}

std::int64_t TileAccess::total(int WarpAccess::* count) const {
    return std::accumulate(m_accesses.begin(), m_accesses.end(), std::int64_t{0},
                           [&](std::int64_t sum, const WarpAccess& access) { return sum + access.*count; });
}

int bankOf(std::int64_t slot, DType dtype) {
    return static_cast<int>(slot * bitsOf(dtype) / kRegisterBits % kBankCount);
}

AccessOptions accessOptionsOf(const ThreadLayout& threads, std::string_view load) {
    load = trim(load);
    if (equalsIgnoringCase(load, "ldmatrix")) return {.ldmatrix = true};
    for (const int bytes : {1, 2, 4, 8, 16}) {
        if (parseInteger(load) == bytes) return {.widestVectorBytes = bytes};
    }
    if (!load.empty()) fail("the load '{}' is not 1, 2, 4, 8, 16 or ldmatrix", load);
    const CatalogEntry* entry = findCatalogEntry(threads.text());
    return {.ldmatrix = entry != nullptr ? entry->name.starts_with("LDMATRIX") : copiesMatrices(threads.text())};
}

}  // namespace layoutscope
