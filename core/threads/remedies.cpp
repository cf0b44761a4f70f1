// Candidates are tried from the smallest up, on the addresses that the accesses already have. One that leaves no
// conflict is then made into a layout and counted afresh, so only what holds is offered.

#include "core/threads/remedies.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/base/arithmetic.h"
#include "core/convert/slots.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/threads/bank_rule.h"
#include "core/threads/spellings.h"

namespace layoutscope {
namespace {

/// The width of all the banks together.
constexpr int kBankRowBits = 1024;

class RemedySearch {
public:
    explicit RemedySearch(const TileAccess& access)
        : m_access(access), m_base(access.memory()), m_bankRow(kBankRowBits / bitsOf(access.dtype())) {
        if (std::optional<CuteLayout> cute = asCute(m_base)) {
            m_replacesSwizzle = cute->swizzle.bits > 0;
            cute->swizzle = {};
            m_base = make(cute->text());
            for (const CuteLayout::Mode& mode : cute->modes) {
                for (const CuteLayout::Leaf& leaf : mode) m_pitches.insert(leaf.stride);
            }
        }
        for (const std::int64_t stride : denseStrides(m_base.deviceShape())) m_pitches.insert(stride);
        for (std::int64_t pitch = m_bankRow; pitch < m_base.slotCount(); pitch *= 2) m_pitches.insert(pitch);
        m_slots = slotsOfElements(m_base);
        // Less than a word moves an element to no other bank.
        m_unit = std::max(access.vectorElements(), kBankRowBits / kBankCount / bitsOf(access.dtype()));
    }

    std::optional<Remedy> swizzle() {
        if (m_replacesSwizzle && spreads(std::identity{})) {
            if (auto remedy = confirmed(Remedy::Kind::Swizzle, "No Swizzle", "remove the swizzle", "i -> i"))
                return remedy;
        }
        const int top = log2Of(m_base.slotCount()) + 1;
        for (int bits = 1; m_unit << bits <= m_bankRow; ++bits) {
            // The highest base keeps the longest runs together, for whatever else reads or writes the tile.
            for (int base = log2Of(m_bankRow) - bits; base >= log2Of(m_unit); --base) {
                for (int shift = bits; base + shift + bits <= top; ++shift) {
                    const Swizzle candidate{bits, base, shift};
                    if (!spreads(candidate)) continue;
                    const std::string change = "swizzle with " + candidate.text() + instead();
                    if (auto remedy =
                            confirmed(Remedy::Kind::Swizzle, "Use " + candidate.text(), change, candidate.pattern()))
                        return remedy;
                }
            }
        }
        return std::nullopt;
    }

    std::optional<Remedy> padding() {
        struct Padding {
            std::int64_t pitch;
            std::int64_t added;
        };
        std::multimap<std::int64_t, Padding> byExtraSlots;
        for (const std::int64_t pitch : m_pitches) {
            if (pitch < m_unit || pitch % m_access.vectorElements() != 0) continue;
            for (std::int64_t added = m_unit; added < m_bankRow; added += m_unit)
                byExtraSlots.emplace((m_base.slotCount() - 1) / pitch * added, Padding{pitch, added});
        }
        for (const auto& candidate : byExtraSlots) {
            const Padding& padding = candidate.second;
            if (!spreads([&](std::int64_t slot) { return slot + slot / padding.pitch * padding.added; })) continue;
            const std::string change =
                fmt::format("pad each {} elements by {}{}", padding.pitch, padding.added, instead());
            const std::string stages =
                fmt::format("(r c) -> r c, c={} | strides:{},1", padding.pitch, padding.pitch + padding.added);
            if (auto remedy = confirmed(Remedy::Kind::Padding, fmt::format("Pad by {}", padding.added), change, stages))
                return remedy;
        }
        return std::nullopt;
    }

private:
    [[nodiscard]] Layout make(const std::string& text) const {
        return Layout::make(text, m_access.memory().shape(), m_access.dtype());
    }

    [[nodiscard]] const char* instead() const { return m_replacesSwizzle ? ", in place of the present swizzle" : ""; }

    /// Whether no access has a conflict once each slot is moved.
    bool spreads(const std::function<std::int64_t(std::int64_t)>& moved) {
        const std::vector<WarpAccess>& accesses = m_access.accesses();
        for (std::size_t tried = 0; tried < accesses.size(); ++tried) {
            LaneAddresses addresses{};
            std::ranges::transform(accesses[m_hardest].firstElements, addresses.begin(), [&](std::int32_t element) {
                return element == ThreadLayout::kNoElement ? -1
                                                           : moved(m_slots[element]) * bitsOf(m_access.dtype()) / 8;
            });
            WarpAccess counted;
            countPasses(counted, addresses, m_access.vectorBits() / 8, m_access.options().ldmatrix);
            if (counted.ways > 1) return false;
            m_hardest = (m_hardest + 1) % accesses.size();
        }
        return true;
    }

    /// `stages` act on the slots of the layout.
    [[nodiscard]] std::optional<Remedy> confirmed(Remedy::Kind kind, const std::string& title,
                                                  const std::string& change, const std::string& stages) const {
        try {
            Layout layout = make(fmt::format("{} | ... -> (...) | {}", m_base.pattern(), stages));
            if (const std::optional<CuteLayout> cute = asCute(layout)) layout = make(cute->text());
            const TileAccess after(m_access.threads(), layout, m_access.dtype(), m_access.options());
            if (after.hasConflicts() || after.vectorElements() < m_access.vectorElements()) return std::nullopt;
            const std::int64_t extraSlots =
                std::max<std::int64_t>(layout.slotCount() - m_access.memory().slotCount(), 0);
            return Remedy{kind, change, layout.text(), bytesFor(m_access.dtype(), extraSlots), title};
        } catch (const Error&) {
            return std::nullopt;  // It passes a limit, or ldmatrix cannot read it.
        }
    }

    const TileAccess& m_access;
    Layout m_base;            ///< The memory layout without its swizzle.
    std::int64_t m_bankRow;   ///< In elements, as the next two are.
    std::int64_t m_unit = 1;  ///< What is moved as a whole.
    std::set<std::int64_t> m_pitches;
    std::vector<std::int64_t> m_slots;
    bool m_replacesSwizzle = false;
    std::size_t m_hardest = 0;  ///< The access that stopped the last candidate is the first to try on the next.
};

}  // namespace

std::vector<Remedy> findRemedies(const TileAccess& access) {
    std::vector<Remedy> remedies;
    if (!access.hasConflicts()) return remedies;
    RemedySearch search(access);
    if (std::optional<Remedy> remedy = search.swizzle()) remedies.push_back(std::move(*remedy));
    if (std::optional<Remedy> remedy = search.padding()) remedies.push_back(std::move(*remedy));
    return remedies;
}

std::optional<TileAccess> withLdmatrix(const TileAccess& access) {
    constexpr int kMatrixRowBits = 128;
    if (access.options().ldmatrix || access.vectorBits() >= kMatrixRowBits ||
        access.threads().lanesPerWarp() != kWarpLanes)
        return std::nullopt;
    try {
        return TileAccess(access.threads(), access.memory(), access.dtype(), {.ldmatrix = true});
    } catch (const Error&) {
        return std::nullopt;  // The registers are not those of its matrices.
    }
}

}  // namespace layoutscope
