#include "core/analysis/audit/graph_rope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/late_tables.h"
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
    const std::int64_t width = tableShapeOf(table.shape()).back();
    if (table.count() < kRowsRead * width) return {};
    std::vector<double> rows(kRowsRead * width);
    table.read({0, std::ssize(rows)}, rows.data());
    Frequencies turns;
    std::int64_t misfits = 0;
    for (std::int64_t i = 0; i < width; ++i) {
        // sin 2x = 2 sin x cos x, and no wave turns by more than a radian.
        const double one = std::abs(rows[width + i]);
        const double two = std::abs(rows[2 * width + i]);
        const bool suits = rows[i] == 0 && two >= one && (two <= 2 * one || isNear(two, 2 * one));
        // A few are damage, which is looked for later.
        if (!suits && 8 * ++misfits > width) return {};
        turns.push_back(one);
    }
    turns = withoutRepeats(turns);
    return turns.size() > 1 && turns[1] > 0 && turns[1] < turns[0] ? turns : Frequencies{};
}

/// The first position at which a table does not go on turning as it began. Angles lie midway between their neighbours,
/// and a wave is the mean of its neighbours over the cosine of its frequency.
std::optional<std::int64_t> firstBreakIn(const TensorEntry& entry, const std::vector<double>& cosines, double slack) {
    const Values table = Piece{&entry}.values();
    const Shape shape = tableShapeOf(table.shape());
    const std::int64_t width = shape.back();
    // Any axes before that of the positions repeat the table.
    const std::int64_t positions =
        *std::find_if(shape.rbegin() + 1, shape.rend() - 1, [](auto extent) { return extent > 1; });
    std::array<std::vector<double>, 3> rows;
    for (std::int64_t row = 0; row < table.count() / width; ++row) {
        std::ranges::rotate(rows, rows.begin() + 1);
        rows[2].resize(width);
        table.read({row * width, (row + 1) * width}, rows[2].data());
        for (std::int64_t i = 0; i < width && row % positions >= 2; ++i) {
            const double error = rows[2][i] + rows[0][i] - 2 * cosines[i] * rows[1][i];
            // float32 rounds an angle by more as the position grows.
            if (!(std::abs(error) <= slack * std::max(std::abs(rows[1][i]), 1.0) + 0x1p-22 * static_cast<double>(row)))
                return row % positions;
        }
    }
    return std::nullopt;
}

/// Whether the graph uses a table as sines. Those multiply the half of a head that was negated and moved, and an
/// operator that takes both tables takes them second.
bool servesAsSines(const TensorEntry& table, const TensorEntry& partner) {
    if (usesOf(table.use).empty() || usesOf(partner.use).empty()) return false;
    const std::vector<Wiring::Operator>& operators = table.use->wiring->operators;
    const auto placeIn = [&](std::int64_t order, const TensorEntry& entry) {
        const std::vector<Wiring::Read>& reads = operators[order].constants;
        const auto found = std::ranges::find(reads, entry.use->constant, &Wiring::Read::constant);
        return found == reads.end() ? -1 : found - reads.begin();
    };
    const auto multipliesByIt = [&](std::int64_t order) {
        return operators[order].node.elementwise.scales() && placeIn(order, table) >= 0;
    };
    const auto joinsForIt = [&](std::int64_t order) {
        return toLower(operators[order].op).starts_with("concat") &&
               std::ranges::any_of(operators[order].readers, multipliesByIt);
    };
    const auto takesItSecond = [&](const Wiring::Use& use) {
        return placeIn(use.order, partner) >= 0 && placeIn(use.order, partner) < placeIn(use.order, table);
    };
    return std::ranges::any_of(usesOf(table.use), takesItSecond) ||
           std::ranges::any_of(operators, [&](const Wiring::Operator& step) {
               return toLower(step.op).starts_with("neg") && std::ranges::any_of(step.readers, joinsForIt);
           });
}

/// False if the products with both tables go into sums, and never into the same one.
bool meet(const TensorEntry& table, const TensorEntry& partner) {
    if (usesOf(table.use).empty() || usesOf(partner.use).empty()) return true;
    const std::vector<Wiring::Operator>& operators = table.use->wiring->operators;
    const auto sumsAfter = [&](const TensorEntry& entry) {
        std::set<std::int64_t> sums;
        for (const Wiring::Use& use : usesOf(entry.use)) {
            const Wiring::Operator& step = operators[use.order];
            if (step.node.elementwise.scales() && step.readers.size() == 1 &&
                operators[step.readers[0]].node.elementwise.shifts())
                sums.insert(step.readers[0]);
        }
        return sums;
    };
    const std::array sums{sumsAfter(table), sumsAfter(partner)};
    return sums[0].empty() || sums[1].empty() || std::ranges::find_first_of(sums[0], sums[1]) != sums[0].end();
}

/// What a graph holds of one rope.
struct HeldRope {
    Frequencies values;
    double gain = 1;  ///< What its sines and cosines are multiplied by.
    std::vector<const TensorEntry*> holders;
    bool holdsAngles = false;                    ///< Or frequencies, and not their sines.
    const TensorEntry* scaledCosines = nullptr;  ///< Its cosines, if they have a factor that its sines lack.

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
            return fmt::format("not that of any unscaled rope: it turns by {:.3g} to {:.3g} radians a position",
                               values[0], values.back());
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
            tableShapeOf(entry.shape).back() > kWidestHead ||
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
            rope.holdsAngles = true;
            rope.gain = factorAfter(*entry.use->wiring, *cosine);
        } else if (!rope.values.empty()) {
            addCosines(rope);
            // Beside its cosines, a sine that is too large is damage, which is looked for later.
            const double largest = rope.holders.size() > 1 ? 1 : HUGE_VAL;
            for (double& each : rope.values) each = std::asin(std::min(each / rope.gain, largest));
        }
        return rope;
    }

    [[nodiscard]] double factorAfter(const Wiring& wiring, const Wiring::Operator& cosine) const {
        const Wiring::Operator* next = cosine.readers.size() == 1 ? &wiring.operators[cosine.readers[0]] : nullptr;
        const TensorEntry* factor =
            next != nullptr && next->node.elementwise.sign == '*' ? m_constants.numberOf(wiring, *next) : nullptr;
        const auto values = factor != nullptr ? tryToOpen({factor}) : std::nullopt;
        return values ? values->at(0) : 1;
    }

    /// At position 0 they all equal the gain. At position 1 their squares and the sines' add up to its square.
    void addCosines(HeldRope& sines) const {
        const Shape& shape = sines.holders[0]->shape;
        const std::int64_t width = tableShapeOf(shape).back();
        const Values own = Piece{sines.holders[0]}.values();
        const auto misfitOf = [&](const Values& table, double tableGain, double ownGain) {
            // The worst column may be damaged.
            std::vector<double> errors;
            for (std::int64_t i = width; i < 2 * width; ++i)
                errors.push_back(std::fmin(std::abs(std::hypot(table.at(i) / tableGain, own.at(i) / ownGain) - 1), 1));
            std::ranges::sort(errors, std::greater{});
            return errors[width > 4 ? 1 : 0];
        };
        std::multimap<double, const TensorEntry*> byMisfit;
        const TensorEntry* scaledAlone = nullptr;
        for (const TensorEntry& entry : m_graph.tensors) {
            const auto table = entry.shape == shape ? tryToOpen({&entry}) : std::nullopt;
            const double gain = table ? std::min(table->at(0), table->at(width - 1)) : 0;
            if (!(gain > 0)) continue;
            if (const double misfit = misfitOf(*table, gain, gain); misfit <= kFrequencyShare)
                byMisfit.emplace(misfit, &entry);
            if (!isNear(gain, 1) && misfitOf(*table, gain, 1) <= kFrequencyShare) scaledAlone = &entry;
        }
        if (byMisfit.empty()) sines.scaledCosines = scaledAlone;
        // Another rope's cosines may come near, and its own may be stored several times.
        for (const auto& [misfit, entry] : byMisfit) {
            if (misfit > byMisfit.begin()->first) break;
            const Values table = Piece{entry}.values();
            sines.gain = std::min(table.at(0), table.at(width - 1));
            sines.holders.push_back(entry);
        }
    }

    const Listing& m_graph;
    GraphConstants m_constants;
};

/// What is wrong with a rope's tables, apart from their frequencies.
std::vector<CheckedSetting> damageTo(const HeldRope& rope) {
    /// Three values that were rounded to bfloat16.
    constexpr double kSlack = 0.02;
    const TensorEntry& first = *rope.holders[0];
    if (std::ranges::max(first.shape) == elementCount(first.shape)) return {};
    const std::int64_t width = tableShapeOf(first.shape).back();
    std::vector<double> cosines(width, 1);
    if (!rope.holdsAngles) {
        Piece{&first}.values().read({width, 2 * width}, cosines.data());
        for (double& each : cosines) each = std::sqrt(1 - std::pow(each / rope.gain, 2));
    }
    std::vector<CheckedSetting> faults;
    for (const TensorEntry* table : rope.holders) {
        if (const auto position = firstBreakIn(*table, cosines, kSlack * rope.gain))
            faults.push_back(
                {{"rope", "even at every position"}, {table->name, fmt::format("wrong near position {}", *position)}});
        if (table != &first && servesAsSines(*table, first))
            faults.push_back({{"rope", "one that needs sines there"}, {table->name, "a table of cosines"}});
    }
    if (rope.scaledCosines != nullptr)
        faults.push_back(
            {{"rope", "one whose cosines are as large as its sines"}, {rope.scaledCosines->name, "scaled alone"}});
    if (rope.holders.size() == 2 && !meet(first, *rope.holders[1]))
        faults.push_back({{"rope", "one whose sines go with its cosines"}, {first.name, "applied with other cosines"}});
    return faults;
}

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

/// The first operator that applies a rope to what a layer has made.
std::int64_t firstUseOf(const HeldRope& rope) {
    const std::optional<ConstantUse>& use = rope.holders[0]->use;
    if (!use || !use->wiring) return INT64_MAX;
    const std::vector<Wiring::Operator>& operators = use->wiring->operators;
    std::vector<bool> afterRope(operators.size());
    std::vector<bool> afterLayer(operators.size());
    for (const Wiring::Use& each : usesOf(use)) afterRope[each.order] = true;
    for (std::int64_t order = 0; order < std::ssize(operators); ++order) {
        const Wiring::Operator& step = operators[order];
        if (afterRope[order] && afterLayer[order]) return order;
        const bool isLayer =
            !afterRope[order] && std::ranges::count(step.constants, ConstantRole::Weight, &Wiring::Read::role) > 0;
        for (const std::int64_t reader :
             toLower(step.op).starts_with("shape") ? std::vector<std::int64_t>{} : step.readers) {
            afterRope[reader] = afterRope[reader] || afterRope[order];
            afterLayer[reader] = afterLayer[reader] || afterLayer[order] || isLayer;
        }
    }
    return INT64_MAX;
}

/// Of two ropes, that of the first layer must be applied first.
bool changedPlaces(const std::vector<Rope>& ropes, const std::vector<HeldRope>& held) {
    if (ropes.size() != 2) return false;
    std::array firstUses{INT64_MAX, INT64_MAX};
    for (const HeldRope& each : held) {
        for (const Rope& rope : ropes) {
            std::int64_t& first = firstUses.at(rope.servesFirstLayer() ? 0 : 1);
            if (each.turnsLike(rope)) first = std::min(first, firstUseOf(each));
        }
    }
    return firstUses[1] < firstUses[0] && firstUses[0] != INT64_MAX;
}

}  // namespace

std::set<const TensorEntry*> rotaryConstantsIn(const Listing& graph, const Listing* successor) {
    const std::vector<HeldRope> kept = successor != nullptr ? RopeFinder(*successor).all() : std::vector<HeldRope>{};
    std::set<const TensorEntry*> constants;
    for (const HeldRope& rope : RopeFinder(graph).all()) {
        const auto isSame = [&](const HeldRope& each) { return each.has(rope.values) && isNear(each.gain, rope.gain); };
        if (successor == nullptr || std::ranges::any_of(kept, isSame) ||
            !lateTablesOf(rope.values, rope.gain, *successor).empty())
            constants.insert(rope.holders.begin(), rope.holders.end());
    }
    for (const HeldRope& rope : kept)
        std::ranges::copy(lateTablesOf(rope.values, rope.gain, graph), std::inserter(constants, constants.end()));
    return constants;
}

std::optional<CheckedSetting> checkRopesBetween(const Listing& reference, const Listing& other) {
    const std::vector<HeldRope> before = RopeFinder(reference).all();
    if (before.empty()) return std::nullopt;
    const std::array ropes{before, RopeFinder(other).all()};
    const auto strayIn = [&](std::size_t side) {
        return std::ranges::find_if(ropes.at(side), [&](const HeldRope& rope) {
            return std::ranges::none_of(ropes.at(1 - side),
                                        [&](const HeldRope& each) { return each.has(rope.values); });
        });
    };
    const auto was = strayIn(0);
    const auto is = strayIn(1);
    if (was == ropes[0].end() || is == ropes[1].end() || was->text() == is->text()) return std::nullopt;
    return CheckedSetting{{"rope base", was->text()}, {"rope base in the graph", is->text()}};
}

std::vector<CheckedSetting> checkRotaryTables(const Listing& graph) {
    std::vector<CheckedSetting> faults;
    for (const HeldRope& rope : RopeFinder(graph).all()) std::ranges::move(damageTo(rope), std::back_inserter(faults));
    return faults;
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
