#include "core/analysis/audit/graph_rope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/rope.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Fewer frequencies cannot be told from other numbers.
constexpr std::size_t kFewestFrequencies = 2;
/// From the frequencies to their cosines: an expansion, a product with the positions, and a join.
constexpr int kMostStepsToCosine = 4;
/// A model that was cast to bfloat16 has its frequencies rounded, and then their sines. float16 loses the least ones.
constexpr double kFrequencyShare = 0x1p-7;
constexpr double kFrequencyFloor = 0x1p-23;

bool isNear(double value, double right) {
    return std::abs(value - right) <= kFrequencyShare * right + kFrequencyFloor;
}

/// Null if it leads to none.
const Wiring::Operator* cosineAfter(const std::optional<ConstantUse>& use) {
    if (!use || !use->wiring) return nullptr;
    std::vector<std::int64_t> reached{use->order};
    for (int steps = 0; steps <= kMostStepsToCosine && reached.size() <= kMostStepsToCosine; ++steps) {
        for (const std::int64_t order : std::exchange(reached, {})) {
            const Wiring::Operator& step = use->wiring->operators[order];
            if (equalsIgnoringCase(step.op, "cos")) return &step;
            reached.insert(reached.end(), step.readers.begin(), step.readers.end());
        }
    }
    return nullptr;
}

/// Two values of a head turn together, so a graph may hold each frequency twice: in two halves, or side by side.
Frequencies withoutRepeats(const Frequencies& all) {
    const std::span half = std::span(all).first(all.size() / 2);
    if (std::ranges::equal(half, std::span(all).subspan(half.size()))) return {half.begin(), half.end()};
    Frequencies once;
    for (std::size_t i = 0; i + 1 < all.size() && all[i] == all[i + 1]; i += 2) once.push_back(all[i]);
    return 2 * once.size() == all.size() ? once : all;
}

/// The row for position 1. Empty unless the rows are angles or their sines, for the positions 0, 1, 2 and so on.
Frequencies firstTurnsIn(const Values& table) {
    constexpr std::int64_t kRowsRead = 3;
    const std::int64_t width = table.shape().back();
    if (table.count() < kRowsRead * width) return {};
    std::vector<double> rows(kRowsRead * width);
    table.read({0, std::ssize(rows)}, rows.data());
    Frequencies turns;
    for (std::int64_t i = 0; i < width; ++i) {
        // sin 2x = 2 sin x cos x, and no wave turns by more than a radian.
        const double one = std::abs(rows[width + i]);
        const double two = std::abs(rows[2 * width + i]);
        const bool suits = rows[i] == 0 && two >= one && (two <= 2 * one || isNear(two, 2 * one));
        if (!suits) return {};
        turns.push_back(one);
    }
    turns = withoutRepeats(turns);
    return turns.size() > 1 && turns[1] > 0 && turns[1] < turns[0] ? turns : Frequencies{};
}

/// What a graph holds of one rope.
struct HeldRope {
    Frequencies values;
    double gain = 1;  ///< What its sines and cosines are multiplied by.
    std::vector<const TensorEntry*> holders;
    std::size_t uses = 0;  ///< How many operators apply it.

    [[nodiscard]] bool has(const Frequencies& wanted) const { return std::ranges::equal(values, wanted, isNear); }

    [[nodiscard]] bool turnsLike(const Rope& rope) const {
        const double width = rope.partialWidth().value_or(2 * values.size());
        HeldRope sorted = *this;
        // A model that shares the frequencies among time, height and width may reorder all but the fastest.
        std::sort(sorted.values.begin() + 1, sorted.values.end(), std::greater{});
        return sorted.has(rope.frequencies(width, rope.factors(width))) ||
               has(rope.frequencies(width, rope.list("long_factor")));
    }

    /// "about 10000, unscaled".
    [[nodiscard]] std::string text() const {
        const std::size_t middle = values.size() / 2;
        const double step = std::pow(values[middle] / values[0], 1 / static_cast<double>(middle));
        Frequencies even;
        for (double each = values[0]; even.size() < values.size(); each *= step) even.push_back(each);
        if (!has(even))
            return fmt::format("none of an even rope: it turns by {:.3g} to {:.3g} radians a position", values[0],
                               values.back());
        const double base = std::pow(step, -static_cast<double>(values.size()));
        return fmt::format("about {:.0f}, {}", parseReal(fmt::format("{:.2g}", base)).value_or(base),
                           isNear(values[0], 1) ? "unscaled" : fmt::format("slowed {:.2g} times", 1 / values[0]));
    }
};

class RopeFinder {
public:
    explicit RopeFinder(const Listing& graph) : m_graph(graph), m_constants(entriesOf(graph)) {}

    [[nodiscard]] std::vector<HeldRope> all() const {
        std::vector<HeldRope> ropes;
        if (m_constants.graphs().empty()) return ropes;
        for (const TensorEntry& entry : m_graph.tensors) {
            const std::optional<HeldRope> rope = ropeIn(entry);
            const auto isFinite = [](double each) { return std::isfinite(each); };
            if (rope && rope->values.size() >= kFewestFrequencies && std::ranges::all_of(rope->values, isFinite))
                ropes.push_back(*rope);
        }
        return ropes;
    }

private:
    [[nodiscard]] std::optional<HeldRope> ropeIn(const TensorEntry& entry) const {
        const std::int64_t count = Piece{&entry}.count();
        if (entry.quantised || !entry.dtype || !isFloat(*entry.dtype) || count < 2 ||
            entry.shape.back() > kWidestHead ||
            (entry.use && entry.use->axes.find('o') != std::string::npos && std::ranges::max(entry.shape) < count))
            return std::nullopt;
        const Wiring::Operator* cosine = cosineAfter(entry.use);
        const bool isVector = std::ranges::max(entry.shape) == count;
        const std::optional<Values> values =
            !isVector || (cosine != nullptr && count <= kWidestHead) ? tryToOpen({&entry}) : std::nullopt;
        if (!values) return std::nullopt;
        HeldRope rope{.values = isVector ? Frequencies(count) : firstTurnsIn(*values), .holders = {&entry}};
        if (isVector) values->read({0, count}, rope.values.data());
        if (isVector) rope.values = withoutRepeats(rope.values);
        if (cosine != nullptr) {
            rope.gain = factorAfter(*entry.use->wiring, *cosine);
            while (cosine->readers.size() == 1) cosine = &entry.use->wiring->operators[cosine->readers[0]];
            rope.uses = cosine->readers.size();
        } else if (!rope.values.empty()) {
            rope.uses = usesOf(entry.use).size();
            addCosines(rope);
            for (double& each : rope.values) each = std::asin(each / rope.gain);
        }
        return rope;
    }

    [[nodiscard]] double factorAfter(const Wiring& wiring, const Wiring::Operator& cosine) const {
        const Wiring::Operator* next = cosine.readers.size() == 1 ? &wiring.operators[cosine.readers[0]] : nullptr;
        const bool scales = next != nullptr && toLower(next->op).starts_with("mul") && next->constants.size() == 1;
        const TensorEntry* factor = scales ? m_constants.at(wiring, next->constants[0]) : nullptr;
        const auto values = factor != nullptr && Piece{factor}.count() == 1 ? tryToOpen({factor}) : std::nullopt;
        return values ? values->at(0) : 1;
    }

    /// At position 0 they all equal the gain. At position 1 their squares and the sines' add up to its square.
    void addCosines(HeldRope& sines) const {
        const Shape& shape = sines.holders[0]->shape;
        for (const TensorEntry& entry : m_graph.tensors) {
            const auto table = entry.shape == shape ? tryToOpen({&entry}) : std::nullopt;
            if (!table || table->at(0) != table->at(shape.back() - 1) ||
                !isNear(std::hypot(table->at(shape.back()), sines.values[0]), table->at(0)))
                continue;
            sines.gain = table->at(0);
            sines.holders.push_back(&entry);
        }
    }

    const Listing& m_graph;
    GraphConstants m_constants;
};

CheckedSetting mismatchOf(const Rope& rope, const HeldRope& held) {
    const double width = rope.partialWidth().value_or(2 * held.values.size());
    const Frequencies wanted = rope.frequencies(width, rope.factors(width));
    std::string stated = fmt::format("{:.0f}", rope.base());
    std::string found = held.text();
    if (!rope.type().empty())
        stated += fmt::format(", with {} scaling ({:.3g} to {:.3g} radians)", rope.type(), wanted[0], wanted.back());
    if (wanted.size() != held.values.size()) {
        stated += fmt::format(", for {} values of a head", 2 * wanted.size());
        found += fmt::format(", for {} values of a head", 2 * held.values.size());
    }
    return {{rope.baseKey(), stated}, {"rope base in the graph", found}};
}

/// Of two ropes, the one for more layers must not be applied less often.
bool changedPlaces(const std::vector<Rope>& ropes, const std::vector<HeldRope>& held) {
    if (ropes.size() != 2) return false;
    std::array<std::int64_t, 2> uses{};
    for (std::size_t i = 0; i < uses.size(); ++i) {
        for (const HeldRope& each : held)
            uses.at(i) += each.turnsLike(ropes[i]) ? static_cast<std::int64_t>(each.uses) : 0;
    }
    return uses[0] > 0 && uses[1] > 0 && (uses[0] - uses[1]) * (ropes[0].layerCount() - ropes[1].layerCount()) < 0;
}

}  // namespace

std::set<const TensorEntry*> rotaryConstantsIn(const Listing& graph, const Listing* successor) {
    const std::vector<HeldRope> kept = successor != nullptr ? RopeFinder(*successor).all() : std::vector<HeldRope>{};
    std::set<const TensorEntry*> constants;
    for (const HeldRope& rope : RopeFinder(graph).all()) {
        const auto isSame = [&](const HeldRope& each) { return each.has(rope.values) && isNear(each.gain, rope.gain); };
        if (successor == nullptr || std::ranges::any_of(kept, isSame))
            constants.insert(rope.holders.begin(), rope.holders.end());
    }
    return constants;
}

std::vector<CheckedSetting> checkRope(const ModelConfig& config, const Listing& graph) {
    std::vector<Rope> ropes = ropesOf(config);
    std::erase_if(ropes, [](const Rope& rope) {
        return rope.factors(rope.partialWidth().value_or(2 * kFewestFrequencies)).size() < kFewestFrequencies;
    });
    const std::vector<HeldRope> held = ropes.empty() ? std::vector<HeldRope>{} : RopeFinder(graph).all();
    if (held.empty()) return {};
    const auto stray = std::ranges::find_if(held, [&](const HeldRope& each) {
        return std::ranges::none_of(ropes, [&](const Rope& rope) { return each.turnsLike(rope); });
    });
    if (changedPlaces(ropes, held))
        return {{{ropes[0].baseKey(), fmt::format("{:.0f}", ropes[0].base())},
                 {"rope base in the graph for those layers", fmt::format("{:.0f}", ropes[1].base())}}};
    std::vector<CheckedSetting> checked;
    for (const Rope& rope : ropes) {
        const auto own = std::ranges::find_if(held, [&](const HeldRope& each) { return each.turnsLike(rope); });
        const std::string base = fmt::format("{:.0f}", rope.base());
        if (own == held.end()) {
            checked.push_back(mismatchOf(rope, stray != held.end() ? *stray : held[0]));
        } else if (const double gain = rope.gain().value_or(own->gain); !isNear(own->gain, gain)) {
            checked.push_back({{"attention_factor", fmt::format("{:.4g}", gain)},
                               {"the rope's factor in the graph", fmt::format("{:.4g}", own->gain)}});
        } else {
            checked.push_back({{rope.baseKey(), base}, {"rope base in the graph", base}, true});
        }
    }
    return checked;
}

}  // namespace layoutscope::auditing
