// (x W + b) * s + t may become x (W s) + (b s + t), or (x W) * s + (b s + t). An optimiser may stop after any link, so
// each way is tried against the target's chains that have its form, and the one that fits best is expected.

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"
#include "core/base/fail.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// The parts of a merged chain, in their order.
enum class Part { Weight, Scale, Shift };

/// How many links a chain has of each sort.
struct Census {
    int scales = 0;
    int factors = 0;  ///< Scales of one number.
    int shifts = 0;
};

Census censusOf(std::span<const ChainLink> links, const Checkpoint& side) {
    Census census;
    for (const ChainLink& link : links) {
        const bool isNumber = Piece{side.find(link.name)}.count() == 1;
        ++(!link.scales() ? census.shifts : isNumber ? census.factors : census.scales);
    }
    return census;
}

/// One way to merge the first links of a chain.
struct Merger {
    struct Result {
        std::string subject;
        std::string formula = "x";
        Checkpoint::Operands operands;
    };

    std::map<Part, Result> results;
    std::set<std::string> inputs;  ///< The links that are gone.
    Census gone;
    Census rest;  ///< The links that follow.
    /// If the weight takes in factors from before it: what may be left of them, as an activation may hide the first.
    std::vector<double> factorsLeft;
};

class ChainMerger {
public:
    ChainMerger(Checkpoint& source, const Checkpoint& target, LayoutCache& cache)
        : m_source(source), m_target(target), m_shown(target, cache), m_targetChains(chainsInGraph(target)) {
        for (const Chain& chain : m_targetChains) {
            if (!chain.weight.empty()) m_holders.emplace(target.find(chain.weight), &chain);
            for (const ChainLink& link : chain.links) m_holders.emplace(target.find(link.name), &chain);
        }
    }

    void merge(const Chain& chain) {
        std::optional<Merger> best;
        double most = 0;
        for (const Merger& merger : mergersOf(chain)) {
            if (const double fit = fitOf(merger); fit > most) std::tie(best, most) = std::pair(merger, fit);
        }
        // A checkpoint's layer that left no trace, and whose scale is gone, is damaged or has sunk below its type.
        if (!best && !m_source.isGraph() && chain.links.back().scales() && !isKept(chain.weight) &&
            !isKept(chain.links.back().name))
            best = mergerOf(chain, chain.links.size(), Part::Weight, 0);
        best ? apply(*best) : followMovedScale(chain);
        for (const ChainLink& link : chain.links) {
            if (link.sign == '/' || link.sign == '-') invert(link);
        }
    }

    /// A layer scale that no convention places, and that the target lacks, follows the layer that surely took it in.
    void mergeWhereShown(const std::string& scale) {
        std::optional<Merger> best;
        double most = kSurelyShown;
        for (const Chain& chain : chainsEndingIn(m_source, entry(scale))) {
            const std::optional<Merger> merger = mergerOf(chain, chain.links.size(), Part::Weight, 0);
            const double fit = merger ? fitOf(*merger) / static_cast<double>(merger->results.size()) : 0;
            if (fit > most) std::tie(best, most) = std::pair(merger, fit);
        }
        if (best && !isKept(scale)) apply(*best);
    }

    /// A graph may add a norm's shift to the positions that follow it, and hold only the sum.
    void addShiftsToTables() {
        std::optional<std::vector<std::string>> lost;
        std::map<std::string, std::string> shifts;
        const auto isTable = [](const TensorEntry* each) {
            return each->use && each->use->role == ConstantRole::Operand;
        };
        const auto formulaFor = [](const TensorEntry& table) {
            return Formula(fmt::format("x + along({}, shift)", table.shape.size() - 1));
        };
        for (const TensorEntry& table : m_source.listing()->tensors) {
            if (table.shape.size() < 3 || table.shape[0] != 1 || (table.use && !isTable(&table)) || isKept(table.name))
                continue;
            if (!lost) lost = lostBiases();
            const auto own = std::ranges::find_if(*lost, [&](const std::string& name) {
                return countOf(name) == table.shape.back() &&
                       m_shown.likenessTo(formulaFor(table), {{"x", table}, {"shift", entry(name)}}, isTable) >=
                           kSurelyShown;
            });
            if (own == lost->end()) continue;
            shifts[table.name] = *own;
            lost->erase(own);
        }
        for (const auto& [table, shift] : shifts) {
            m_source.usedUp.insert(shift);
            m_source.compute(table, Computation::Kind::Chained, formulaFor(entry(table)), {{"shift", entry(shift)}},
                             {shift});
        }
    }

    /// A checkpoint does not say what its code multiplies a layer's result by. If the target does that before it adds
    /// the bias, the bias has taken in that factor.
    void moveFactorsPastBiases() {
        std::optional<std::vector<std::string>> lost;
        const Formula formula("x * factor");
        for (const Chain& chain : m_targetChains) {
            if (chain.weight.empty() || chain.links.size() < 2 || chain.links[0].sign != '*' ||
                chain.links[1].sign != '+')
                continue;
            if (!lost) lost = lostBiases();
            const TensorEntry& factor = *m_target.find(chain.links[0].name);
            const auto isShift = [&](const TensorEntry* each) { return each->name == chain.links[1].name; };
            const auto own = std::ranges::find_if(*lost, [&](const std::string& name) {
                return m_shown.likenessTo(formula, {{"x", entry(name)}, {"factor", factor}}, isShift) >= kSurelyShown;
            });
            if (own == lost->end()) continue;
            m_source.compute(*own, Computation::Kind::Chained, formula, {{"factor", factor}}, {});
            lost->erase(own);
        }
    }

    /// A checkpoint does not say that its code subtracts a buffer or divides by one, as when it standardises its input.
    void invertBuffers(const std::vector<std::string>& names) {
        for (const std::string& name : names) {
            const auto isLong = [](std::int64_t extent) { return extent > 1; };
            if (namesParameter(name) || namesKerasVariable(name) || roleInNorm(entry(name)) ||
                std::ranges::count_if(entry(name).shape, isLong) != 1 || isKept(name))
                continue;
            for (const char sign : {'-', '/'}) invert({sign, name});
        }
    }

private:
    [[nodiscard]] const TensorEntry& entry(const std::string& name) const { return *m_source.find(name); }
    [[nodiscard]] std::int64_t countOf(const std::string& name) const { return Piece{&entry(name)}.count(); }
    [[nodiscard]] bool isKept(const std::string& name) { return m_shown.shows(entry(name)); }

    /// If the target scales a layer's result before it shifts it, that shift is the scaled bias, however damaged.
    void followMovedScale(const Chain& chain) {
        if (chain.weight.empty() || chain.links.size() != 2 || chain.links[0].sign != '+' ||
            chain.links[1].sign != '*' || countOf(chain.links[1].name) == 1)
            return;
        const auto isScaleBeforeShift = [&](const TensorEntry* each) {
            const auto holder = m_holders.find(each);
            if (holder == m_holders.end() || m_holders.count(each) > 1) return false;
            const auto& [weight, axis, links, before, copies] = *holder->second;
            return !weight.empty() && links.size() == 2 && links[0].sign == '*' && links[1].sign == '+' &&
                   links[0].name == each->name;
        };
        const auto [scale, likeness] =
            m_shown.likeliest(Formula("x"), {{"x", entry(chain.links[1].name)}}, isScaleBeforeShift);
        const std::optional<Merger> merger = likeness >= kUnchanged ? mergerOf(chain, 2, Part::Scale, 0) : std::nullopt;
        if (!merger) return;
        apply(*merger);
        m_source.partners[chain.links[0].name] = m_holders.find(scale)->second->links[1].name;
    }

    /// A division may become a product, and a subtraction a sum.
    void invert(const ChainLink& link) {
        const std::string& name = link.name;
        if (countOf(name) == 1 || m_source.usedUp.contains(name) || m_source.computationOf(name)) return;
        const Formula formula(link.scales() ? "1 / x" : "-x");
        const auto doesTheInverse = [&](const TensorEntry* each) {
            return each->use && each->use->role == (link.scales() ? ConstantRole::Weight : ConstantRole::Bias);
        };
        if (m_shown.likenessTo(formula, {{"x", entry(name)}}, doesTheInverse) >= kSurelyShown)
            m_source.compute(name, Computation::Kind::Chained, formula, {}, {});
    }

    [[nodiscard]] std::vector<std::string> lostBiases() {
        std::vector<std::string> lost;
        for (const TensorEntry& each : m_source.listing()->tensors) {
            const bool isBias = each.use ? each.use->role == ConstantRole::Bias : leafOf(each.name) == "bias";
            if (isBias && !m_source.usedUp.contains(each.name) && !isKept(each.name)) lost.push_back(each.name);
        }
        return lost;
    }

    /// The longest first.
    [[nodiscard]] std::vector<Merger> mergersOf(const Chain& chain) const {
        std::vector<Merger> mergers;
        for (std::size_t length = chain.links.size() + 1; length-- > 0;) {
            if (auto merger = mergerOf(chain, length, Part::Scale, 0)) mergers.push_back(*std::move(merger));
            for (std::size_t before = 0; !chain.weight.empty() && before <= chain.before.size(); ++before) {
                if (auto merger = mergerOf(chain, length, Part::Weight, before)) mergers.push_back(*std::move(merger));
            }
        }
        return mergers;
    }

    /// The scales go into `home`, with so many of those before the layer. Empty if that changes nothing, or changes a
    /// constant that others read too.
    [[nodiscard]] std::optional<Merger> mergerOf(const Chain& chain, std::size_t length, Part home,
                                                 std::size_t beforeCount) const {
        const std::span<const ChainLink> links = std::span(chain.links).first(length);
        const std::span<const ChainLink> before = std::span(chain.before).first(beforeCount);
        Merger merger;
        if (!before.empty()) merger.factorsLeft = productsOf(std::span(chain.before).subspan(beforeCount), m_source);
        merger.rest = censusOf(std::span(chain.links).subspan(length), m_source);
        if (home == Part::Weight) merger.results[Part::Weight].subject = chain.weight;
        // The largest link of each sort takes the result.
        for (const ChainLink& link : links) {
            if (link.scales() && home == Part::Weight) continue;
            std::string& subject = merger.results[link.scales() ? Part::Scale : Part::Shift].subject;
            if (subject.empty() || countOf(link.name) > countOf(subject)) subject = link.name;
        }
        for (auto& [part, result] : merger.results) {
            result.operands["x"] = entry(result.subject);
            result.formula =
                part == Part::Shift ? shiftFormula(links, result) : scaleFormula(chain, links, part, result);
            for (const ChainLink& link : part == Part::Weight ? before : before.first(0))
                result.formula += fmt::format(" {} {}", link.sign, symbolFor(link, result));
        }
        std::vector<ChainLink> gone(links.begin(), links.end());
        bool changes = false;
        for (const auto& [part, result] : merger.results) {
            const auto own = std::ranges::find(gone, result.subject, &ChainLink::name);
            if (own != gone.end()) gone.erase(own);
            if (result.formula == "x") continue;
            const auto repeats = std::ranges::count(gone, result.subject, &ChainLink::name);
            if (std::ssize(usesOf(entry(result.subject).use)) > (1 + repeats) * chain.copies) return std::nullopt;
            changes = true;
        }
        merger.gone = censusOf(gone, m_source);
        for (const ChainLink& link : gone) merger.inputs.insert(link.name);
        for (const ChainLink& link : before) merger.inputs.insert(link.name);
        for (const auto& [part, result] : merger.results) merger.inputs.erase(result.subject);
        return changes ? std::optional(merger) : std::nullopt;
    }

    /// Makes a link an operand of the result.
    [[nodiscard]] std::string symbolFor(const ChainLink& link, Merger::Result& result) const {
        if (link.name == result.subject) return "x";
        std::string symbol = fmt::format("{}{}", link.scales() ? "scale" : "shift", result.operands.size());
        result.operands[symbol] = entry(link.name);
        return symbol;
    }

    [[nodiscard]] std::string scaleFormula(const Chain& chain, std::span<const ChainLink> links, Part part,
                                           Merger::Result& result) const {
        std::string formula = part == Part::Weight ? "x" : "1";
        for (const ChainLink& link : links) {
            if (!link.scales()) continue;
            const std::string symbol = symbolFor(link, result);
            formula += fmt::format(" {} {}", link.sign,
                                   part == Part::Weight ? fmt::format("along({}, {})", chain.axis, symbol) : symbol);
        }
        return formula.starts_with("1 * ") ? formula.substr(4) : formula;
    }

    /// A shift may have a row for each token, beside which a vector lies along the last axis of its length.
    [[nodiscard]] std::string shiftFormula(std::span<const ChainLink> links, Merger::Result& result) const {
        const Shape shape = entry(result.subject).shape;
        std::string formula;
        for (const ChainLink& link : links) {
            if (formula.empty() && link.scales()) continue;
            std::string symbol = symbolFor(link, result);
            const auto axis = std::ranges::find(shape.rbegin(), shape.rend(), countOf(link.name));
            if (countOf(link.name) < countOf(result.subject) && axis != shape.rend())
                symbol = fmt::format("along({}, {})", shape.rend() - axis - 1, symbol);
            formula = formula.empty() ? fmt::format("{}{}", link.sign == '-' ? "-" : "", symbol)
                                      : fmt::format("({}) {} {}", formula, link.sign, symbol);
        }
        return formula;
    }

    /// Whether a constant of the target is that part of a chain with the merger's form. The chain must lack the links
    /// that were merged, or it would apply them twice.
    [[nodiscard]] bool hasPlace(const TensorEntry* constant, Part part, const Merger& merger) const {
        const auto [first, end] = m_holders.equal_range(constant);
        return std::any_of(first, end, [&](const auto& holder) {
            const Chain& chain = *holder.second;
            std::span<const ChainLink> rest = chain.links;
            for (const auto& [each, result] : merger.results) {
                if (each != Part::Weight && (rest.empty() || rest[0].sign != (each == Part::Scale ? '*' : '+')))
                    return false;
                if (each == part && constant->name != (each == Part::Weight ? chain.weight : rest[0].name))
                    return false;
                if (each != Part::Weight) rest = rest.subspan(1);
            }
            const Census found = censusOf(rest, m_target);
            const auto isTwice = [&](int Census::* sort) {
                return merger.gone.*sort > 0 && found.*sort > merger.rest.*sort;
            };
            const auto isLeft = [&](double factor) {
                return areSameFactor(productsOf(chain.before, m_target).back(), factor);
            };
            return (merger.factorsLeft.empty() || std::ranges::any_of(merger.factorsLeft, isLeft)) &&
                   std::ranges::none_of(std::array{&Census::scales, &Census::factors, &Census::shifts}, isTwice);
        });
    }

    /// The sum of its parts' likenesses. It is 0 unless a part that it changes is more like the target for that.
    [[nodiscard]] double fitOf(const Merger& merger) {
        double sum = 0;
        bool isShown = false;
        const bool isQuantised = std::ranges::any_of(
            merger.results, [&](const auto& each) { return entry(each.second.subject).quantised != nullptr; });
        for (const auto& [part, result] : merger.results) {
            const double likeness =
                m_shown.likenessTo(Formula(result.formula), result.operands,
                                   [&, own = part](const TensorEntry* each) { return hasPlace(each, own, merger); });
            if (likeness < search::kNearlyEqual) continue;
            sum += likeness;
            // The table that a head is tied to stays as it was.
            const auto isNoTable = [](const TensorEntry* each) { return !each->use || each->use->axes != "ec"; };
            const double before = m_shown.likenessTo(Formula("x"), {{"x", entry(result.subject)}}, isNoTable);
            // A quantiser's noise may gain a little by chance.
            isShown = isShown || likeness > (isQuantised ? (2 + before) / 2 : before);
        }
        return isShown ? sum : 0;
    }

    void apply(const Merger& merger) {
        // A link that other chains share may still be there for them.
        std::set<std::string> spent = merger.inputs;
        std::erase_if(spent, [&](const std::string& name) {
            return usesOf(entry(name).use).size() > 1 && (countOf(name) == 1 || isKept(name));
        });
        m_source.usedUp.insert(spent.begin(), spent.end());
        for (const auto& [part, result] : merger.results) {
            std::vector<std::string> inputs;
            for (const auto& [symbol, operand] : result.operands) {
                if (spent.contains(operand.name)) inputs.push_back(operand.name);
            }
            if (result.formula != "x")
                m_source.compute(result.subject, Computation::Kind::Chained, Formula(result.formula), result.operands,
                                 inputs);
        }
        if (merger.results.contains(Part::Shift) && merger.results.size() > 1)
            m_source.foldedBiases[merger.results.begin()->second.subject] = merger.results.at(Part::Shift).subject;
    }

    Checkpoint& m_source;
    const Checkpoint& m_target;
    ShownValues m_shown;
    std::vector<Chain> m_targetChains;
    std::multimap<const TensorEntry*, const Chain*> m_holders;
};

/// The branches of a merged decoder each run the same layers. Each has its own constants for single numbers.
std::vector<Chain> withoutCopies(std::vector<Chain> chains, const Checkpoint& side) {
    std::map<std::string, std::size_t> places;
    std::vector<Chain> distinct;
    for (Chain& chain : chains) {
        std::string key = chain.weight;
        for (const std::vector<ChainLink>* links : {&chain.links, &chain.before}) {
            key += '\n';
            for (const ChainLink& link : *links) {
                const bool isFactor = link.scales() && Piece{side.find(link.name)}.count() == 1;
                key += isFactor ? fmt::format(" * {}", productsOf({&link, 1}, side).back())
                                : fmt::format(" {} '{}'", link.sign, link.name);
            }
        }
        const auto [place, isNew] = places.emplace(key, distinct.size());
        const bool hasOwnVector =
            !chain.weight.empty() || (!chain.links.empty() && Piece{side.find(chain.links[0].name)}.count() > 1);
        if (isNew || !hasOwnVector) {
            distinct.push_back(std::move(chain));
        } else {
            ++distinct[place->second].copies;
        }
    }
    return distinct;
}

}  // namespace

void mergeChains(Checkpoint& source, const Checkpoint& target, const Convention& convention, LayoutCache& cache,
                 const std::stop_token& stop) {
    if (!target.isGraph()) return;
    ChainMerger merger(source, target, cache);
    std::vector<Chain> chains = source.isGraph() ? chainsInGraph(source) : chainsByNames(source, convention);
    chains = withoutCopies(std::move(chains), source);
    // A layer must find the numbers before it as they were, and not merged with each other.
    std::ranges::stable_partition(chains, [](const Chain& chain) { return !chain.weight.empty(); });
    for (const Chain& chain : chains) {
        if (stop.stop_requested()) throw Cancelled();
        merger.merge(chain);
    }
    merger.addShiftsToTables();
    if (source.isGraph()) return;
    std::set<std::string> placed = source.usedUp;
    for (const Chain& chain : chains) {
        for (const ChainLink& link : chain.links) placed.insert(link.name);
    }
    // The entries may move while they are merged.
    std::vector<std::string> others;
    for (const TensorEntry& entry : source.listing()->tensors) {
        if (!placed.contains(entry.name)) others.push_back(entry.name);
    }
    for (const std::string& name : others) merger.mergeWhereShown(name);
    merger.moveFactorsPastBiases();
    merger.invertBuffers(others);
}

}  // namespace layoutscope::auditing
