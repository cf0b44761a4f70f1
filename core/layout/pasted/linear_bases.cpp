// Gauss-Jordan elimination over bits. Each row operation XORs one bit of the index into another, which a pattern can
// say, and what is left is an order of the bits.

#include "core/layout/pasted/linear_bases.h"

#include <algorithm>
#include <bit>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/pasted/vocabulary.h"

namespace layoutscope {
namespace {

/// One bit of the logical index.
struct IndexBit {
    std::string name;
    std::size_t axis = 0;
    std::uint64_t slotBits = 0;  ///< It is the XOR of these bits of the slot.
    bool placed = false;
    std::string keys;  ///< "^h0^h1", in the stage that is being written.
    bool isKey = false;
};

class LinearChainWriter {
public:
    LinearChainWriter(const std::vector<Index>& bases, const Shape& shape) : m_shape(shape) {
        const std::vector<std::string> axes = defaultAxisNames(shape.size());
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            for (int bit = log2Of(shape[axis]); bit-- > 0;) {
                IndexBit& row = m_bits.emplace_back(IndexBit{pieceName(axes[axis], bit), axis});
                for (std::size_t at = 0; at < bases.size(); ++at)
                    row.slotBits |= static_cast<std::uint64_t>(bases[at][axis] >> bit & 1) << at;
                m_sizes += fmt::format(", {}=2", row.name);
            }
        }
    }

    std::string write() {
        std::vector<IndexBit*> innermostFirst;
        innermostFirst.reserve(m_bits.size());
        for (std::size_t slotBit = 0; slotBit < m_bits.size(); ++slotBit) innermostFirst.push_back(&eliminate(slotBit));
        std::vector<const IndexBit*> order(innermostFirst.rbegin(), innermostFirst.rend());
        // The last axis of the buffer is as long as the logical axis that it starts along.
        const auto row = order.end() - (order.empty() ? 0 : log2Of(m_shape[order.back()->axis]));
        addStage(group({order.begin(), row}, true) + group({row, order.end()}, true));
        return join(m_stages, " | ");
    }

private:
    /// Leaves one bit of the index that depends on this bit of the slot.
    IndexBit& eliminate(std::size_t slotBit) {
        const auto depends = [&](const IndexBit& bit) { return (bit.slotBits >> slotBit & 1) != 0; };
        IndexBit& pivot = *std::ranges::min_element(m_bits, {}, [&](const IndexBit& bit) {
            return std::pair(bit.placed || !depends(bit), std::popcount(bit.slotBits));
        });
        if (pivot.placed || !depends(pivot)) fail("its vectors are not independent, so some elements have no slot");
        pivot.placed = true;
        const auto changes = [&](const IndexBit& bit) { return &bit != &pivot && depends(bit); };
        const auto clashes = [&](const IndexBit& bit) { return changes(bit) && (bit.isKey || !pivot.keys.empty()); };
        if (std::ranges::any_of(m_bits, clashes)) addStage(axesText(true));
        for (IndexBit& bit : m_bits) {
            if (!changes(bit)) continue;
            bit.slotBits ^= pivot.slotBits;
            bit.keys += "^" + pivot.name;
            pivot.isKey = true;
        }
        return pivot;
    }

    static std::string group(const std::vector<const IndexBit*>& bits, bool withKeys) {
        std::vector<std::string> terms;
        terms.reserve(bits.size());
        for (const IndexBit* bit : bits) terms.push_back(withKeys ? bit->name + bit->keys : bit->name);
        return terms.empty() ? " 1" : fmt::format(" ({})", join(terms, " "));
    }

    [[nodiscard]] std::string axesText(bool withKeys) const {
        std::string text;
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
            std::vector<const IndexBit*> bits;
            for (const IndexBit& bit : m_bits) {
                if (bit.axis == axis) bits.push_back(&bit);
            }
            text += group(bits, withKeys);
        }
        return text;
    }

    void addStage(const std::string& right) {
        m_stages.push_back(fmt::format("...{} -> ...{}{}", axesText(false), right, m_sizes));
        for (IndexBit& bit : m_bits) {
            bit.keys.clear();
            bit.isKey = false;
        }
    }

    const Shape& m_shape;
    std::vector<IndexBit> m_bits;  ///< Outermost first.
    std::string m_sizes;
    std::vector<std::string> m_stages;
};

}  // namespace

std::string linearChain(const std::vector<Index>& bases, const Shape& shape) {
    if (bases.size() > kMaxLinearBits) fail("a linear layout may have {} vectors", kMaxLinearBits);
    for (const Index& base : bases) {
        if (!contains(shape, base)) fail("its vector {} is outside the shape {}", shapeText(base), shapeText(shape));
    }
    if (const int bits = log2Of(elementCount(shape)); bits != std::ssize(bases))
        fail("it has {} vectors, but the shape {} needs {}", bases.size(), shapeText(shape), bits);
    return LinearChainWriter(bases, shape).write();
}

}  // namespace layoutscope
