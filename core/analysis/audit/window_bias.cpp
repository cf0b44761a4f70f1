#include "core/analysis/audit/window_bias.h"

#include <cmath>

#include "core/analysis/audit/resemblance.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

/// What Swin adds between the parts of a shifted window.
constexpr float kShiftMask = -100;
/// As a share of the squares. An unrelated constant is off by all of them or more.
constexpr double kMostBiasMisfit = 0.25;
/// The result is held in memory.
constexpr std::int64_t kMostBiases = 1 << 22;

/// Swin's table is [offsets, heads], with offsets of either sign. BEiT's has three more rows, for a class token that
/// comes first. LeViT's is [heads, offsets], with no signs.
class Window {
public:
    explicit Window(const TensorEntry& table)
        : m_unsigned(table.name.ends_with("attention_biases")),
          m_offsets(table.shape[m_unsigned ? 1 : 0]),
          m_heads(table.shape[m_unsigned ? 0 : 1]),
          m_width(static_cast<std::int64_t>(std::sqrt(m_offsets))),
          m_side(m_unsigned ? m_width : (m_width + 1) / 2),
          m_classes(m_offsets > m_width * m_width ? 1 : 0),
          m_places(m_side * m_side + m_classes) {}

    /// [heads, queries, keys], perhaps for each of several windows.
    [[nodiscard]] bool suits(const Shape& shape) const {
        const Shape one{m_heads, m_places, m_places};
        return m_side > 1 && m_offsets == m_width * m_width + (m_unsigned ? 0 : 3 * m_classes) && shape.size() >= 3 &&
               std::equal(one.rbegin(), one.rend(), shape.rbegin()) && elementCount(shape) <= kMostBiases;
    }
    [[nodiscard]] std::int64_t count() const { return m_heads * m_places * m_places; }

    /// Where the table holds what such a constant has at a position.
    [[nodiscard]] std::int64_t sourceOf(std::int64_t position) const {
        const std::int64_t head = position / m_places / m_places % m_heads;
        const std::int64_t offset =
            offsetOf(position / m_places % m_places - m_classes, position % m_places - m_classes);
        return m_unsigned ? head * m_offsets + offset : offset * m_heads + head;
    }

private:
    /// The class token is -1.
    [[nodiscard]] std::int64_t offsetOf(std::int64_t query, std::int64_t key) const {
        if (query < 0) return m_offsets - (key < 0 ? 1 : 3);
        if (key < 0) return m_offsets - 2;
        const std::int64_t down = query / m_side - key / m_side;
        const std::int64_t across = query % m_side - key % m_side;
        if (m_unsigned) return std::abs(down) * m_width + std::abs(across);
        return (down + m_side - 1) * m_width + across + m_side - 1;
    }

    bool m_unsigned;
    std::int64_t m_offsets;
    std::int64_t m_heads;
    std::int64_t m_width;  ///< Of the square of offsets.
    std::int64_t m_side;
    std::int64_t m_classes;
    std::int64_t m_places;
};

/// In the first window, which has no mask.
double misfitOf(const Values& biases, const Values& table, const Window& window) {
    double errors = 0;
    double squares = std::numeric_limits<double>::min();
    for (const std::int64_t position : drawPositions(window.count(), search::kQuickSample)) {
        const double wanted = table.at(window.sourceOf(position));
        errors += std::pow(biases.at(position) - wanted, 2);
        squares += wanted * wanted;
    }
    return errors / squares;
}

}  // namespace

bool lookUpWindowBias(Checkpoint& source, const TensorEntry& table, const Checkpoint& target) {
    const Window window(table);
    const std::optional<Values> own = tryToOpen({&table});
    std::set<std::string> taken;
    for (const auto& [name, partner] : source.partners) taken.insert(partner);
    const TensorEntry* best = nullptr;
    std::pair least(kMostBiasMisfit, false);
    for (const TensorEntry& constant : target.listing()->tensors) {
        const auto biases = own && constant.use && window.suits(constant.shape) ? tryToOpen({&constant}) : std::nullopt;
        // Equal tables, as fresh ones are, each take a constant of their own while there is one.
        const std::pair fit(biases ? misfitOf(*biases, *own, window) : HUGE_VAL, taken.contains(constant.name));
        if (fit < least) std::tie(best, least) = std::pair(&constant, fit);
    }
    if (best == nullptr) return false;

    const Values biases = Piece{best}.values();
    const bool isShifted = biases.count() > window.count();
    std::vector<float> rows(biases.count());
    std::vector<float> mask(rows.size());
    for (std::int64_t i = 0; i < biases.count(); ++i) {
        rows[i] = static_cast<float>(own->at(window.sourceOf(i)));
        mask[i] = isShifted && biases.at(i) < rows[i] + kShiftMask / 2 ? kShiftMask : 0;
    }
    Checkpoint::Operands operands{{"rows", entryOf(rows, best->shape)}};
    if (isShifted) operands["mask"] = entryOf(mask, best->shape);
    source.compute(table.name, Computation::Kind::LookedUp, Formula(isShifted ? "rows + mask" : "rows"), operands, {},
                   best->shape);
    source.partners[table.name] = best->name;
    return true;
}

}  // namespace layoutscope::auditing
