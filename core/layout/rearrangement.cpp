#include "core/layout/rearrangement.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/pattern_parser.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMaxFactors = 128;

template <typename... Args>
[[noreturn]] void refuse(TextSpan where, fmt::format_string<Args...> message, Args&&... args) {
    throw LayoutError(fmt::format(message, std::forward<Args>(args)...), where);
}

bool isEllipsis(const PatternTerm& term) {
    return term.name == PatternTerm::kEllipsis;
}

/// Gives a parsed pattern its sizes, left side first.
class Resolver {
public:
    Resolver(Pattern pattern, const Axes& input) : m_pattern(std::move(pattern)), m_input(input) {}

    Stage resolve() {
        expandEllipsis();
        for (std::size_t axis = 0; axis < m_pattern.left.size(); ++axis) splitAxis(axis);
        for (const PatternSize& size : m_pattern.sizes) {
            if (factorNamed(size.name) < 0) refuse(size.where, "{} has a size but is not on the left", size.name);
            if (sizeOf(size.name) != &size) refuse(size.where, "{} has two sizes", size.name);
        }
        for (const PatternGroup& group : m_pattern.right) mergeAxis(group);
        checkEveryFactorIsPlaced();
        resolveKeys();

        Stage stage{.input = {m_input.shape, inputNames()}};
        for (const std::vector<int>& placements : m_step.outputs) {
            std::int64_t extent = 1;
            for (const int placement : placements) extent = checkedMultiply(extent, m_step.extentOf(placement));
            stage.output.shape.push_back(extent);
            stage.output.names.push_back(outputName(placements, stage.input.names));
        }
        stage.step = std::move(m_step);
        return stage;
    }

private:
    /// Replaces `...` on both sides by names for the axes that it stands for.
    void expandEllipsis() {
        std::vector<PatternGroup>& left = m_pattern.left;
        std::vector<std::string> taken;
        std::size_t at = left.size();
        for (std::size_t axis = 0; axis < left.size(); ++axis) {
            for (const PatternTerm& term : left[axis].terms) {
                taken.push_back(term.name);
                taken.emplace_back(stemOf(term.name));
                if (!isEllipsis(term)) continue;
                if (left[axis].parenthesised) refuse(term.where, "'...' cannot be split");
                if (at < left.size()) refuse(term.where, "'...' can appear only once on each side");
                at = axis;
            }
        }
        const bool present = at < left.size();
        const std::size_t named = left.size() - (present ? 1 : 0);
        const std::size_t rank = m_input.shape.size();
        if (present ? rank < named : rank != named) {
            refuse(m_pattern.leftSide, "it needs {}{} {}, but {} has {}", present ? "at least " : "", named,
                   named == 1 ? "axis" : "axes", shapeText(m_input.shape), rank);
        }

        // Names on the right are reserved too, so that a slip there is reported and not bound to one of these.
        for (const PatternGroup& group : m_pattern.right) {
            for (const PatternTerm& term : group.terms) taken.push_back(term.name);
        }
        std::vector<PatternTerm> terms;
        for (std::size_t axis = at; present && axis < at + rank - named; ++axis) {
            taken.push_back(freeAxisName(m_input.names[axis], taken));
            terms.push_back({.name = taken.back(), .where = left[at].where});
        }
        const TextSpan where = present ? left[at].where : TextSpan{};
        if (present) substitute(left, terms);
        const std::vector<TextSpan> uses = substitute(m_pattern.right, terms);
        if (present && uses.empty()) refuse(where, "'...' is on the left but not on the right");
        if (!present && !uses.empty()) refuse(uses[0], "'...' is on the right but not on the left");
        if (uses.size() > 1) refuse(uses[1], "'...' can appear only once on each side");
    }

    /// Returns where each ellipsis stood.
    static std::vector<TextSpan> substitute(std::vector<PatternGroup>& side, const std::vector<PatternTerm>& terms) {
        std::vector<TextSpan> uses;
        std::vector<PatternGroup> expanded;
        for (const PatternGroup& group : side) {
            PatternGroup copy{.where = group.where, .parenthesised = group.parenthesised};
            for (const PatternTerm& term : group.terms) {
                if (isEllipsis(term)) {
                    uses.push_back(term.where);
                    copy.terms.insert(copy.terms.end(), terms.begin(), terms.end());
                } else {
                    copy.terms.push_back(term);
                }
            }
            if (group.parenthesised || group.terms.empty()) {
                expanded.push_back(copy);
            } else {
                for (const PatternTerm& term : copy.terms) expanded.push_back({{term}, group.where});
            }
        }
        side = std::move(expanded);
        return uses;
    }

    void splitAxis(std::size_t axis) {
        const PatternGroup& group = m_pattern.left[axis];
        const std::int64_t extent = m_input.shape[axis];
        std::vector<int>& factors = m_step.inputs.emplace_back();
        if (group.terms.empty() && extent != 1) refuse(group.where, "'1' stands for an axis of size {}", extent);

        std::int64_t product = 1;
        int unsized = -1;
        const PatternSize* exact = nullptr;
        for (const PatternTerm& term : group.terms) {
            if (term.order != Placement::Order::Same) refuse(term.where, "flips, lists and ^ belong on the right");
            if (factorNamed(term.name) >= 0) refuse(term.where, "{} appears twice on the left", term.name);
            if (m_step.factors.size() == kMaxFactors) refuse(term.where, "a stage may have {} names", kMaxFactors);
            const PatternSize* size = sizeOf(term.name);
            factors.push_back(static_cast<int>(m_step.factors.size()));
            m_step.factors.push_back({term.name, size != nullptr ? size->value : 1});
            if (size != nullptr) {
                product = checkedMultiply(product, size->value);
                if (size->exact) exact = size;
            } else if (unsized >= 0) {
                refuse(group.where, "neither {0} nor {1} has a size; give one of them, as in ', {1}=16'",
                       m_step.factors[unsized].name, term.name);
            } else {
                unsized = factors.back();
            }
        }
        if (unsized >= 0) {
            m_step.factors[unsized].extent = ceilDiv(extent, product);
            product *= m_step.factors[unsized].extent;
        }
        if (exact != nullptr && product != extent) {
            refuse(exact->where, "{}=={} is exact, but axis {} has size {}, not {}", exact->name, exact->value, axis,
                   extent, product);
        }
        if (product < extent) {
            refuse(group.where, "the sizes leave room for {}, but axis {} has size {}", product, axis, extent);
        }
    }

    void mergeAxis(const PatternGroup& group) {
        std::vector<int>& placements = m_step.outputs.emplace_back();
        for (const PatternTerm& term : group.terms) {
            Placement placement{.factor = factorNamed(term.name), .order = term.order};
            if (placement.factor < 0) refuse(term.where, "{} is on the right but not on the left", term.name);
            if (m_rightTerms.size() == kMaxFactors) refuse(term.where, "a stage may have {} names", kMaxFactors);
            if (term.order == Placement::Order::Listed) resolveList(term, placement);
            placements.push_back(static_cast<int>(m_step.placements.size()));
            m_step.placements.push_back(std::move(placement));
            m_rightTerms.push_back(&term);
        }
    }

    void resolveList(const PatternTerm& term, Placement& placement) const {
        const std::int64_t extent = m_step.factors[placement.factor].extent;
        if (std::ssize(term.list) != extent) {
            refuse(term.where, "the list has {} entries, but {} has size {}", term.list.size(), term.name, extent);
        }
        placement.positionOf.assign(extent, -1);
        for (const std::int64_t entry : term.list) {
            if (entry < -extent || entry >= extent) {
                refuse(term.where, "{} is outside {}, which has size {}", entry, term.name, extent);
            }
            const std::int64_t element = entry < 0 ? entry + extent : entry;
            if (placement.positionOf[element] >= 0) {
                refuse(term.where, "a list must be a permutation, but {} appears twice", element);
            }
            placement.positionOf[element] = std::ssize(placement.elementAt);
            placement.elementAt.push_back(element);
        }
    }

    void checkEveryFactorIsPlaced() const {
        for (const PatternGroup& group : m_pattern.left) {
            for (const PatternTerm& term : group.terms) {
                if (placementNamed(term.name) < 0)
                    refuse(term.where, "{} is on the left but not on the right", term.name);
            }
        }
    }

    void resolveKeys() {
        for (int at = 0; at < std::ssize(m_rightTerms); ++at) {
            const PatternTerm& term = *m_rightTerms[at];
            if (term.order != Placement::Order::Swizzled) continue;
            std::vector<int>& keys = m_step.placements[at].keys;
            for (const std::string& name : term.keys) {
                const int key = placementNamed(name);
                if (key < 0 || name == term.name) refuse(term.where, "{} is not another axis on the right", name);
                if (m_rightTerms[key]->order == Placement::Order::Swizzled) {
                    refuse(term.where, "the key {} is swizzled itself; do that in an earlier stage", name);
                }
                if (std::ranges::count(keys, key) > 0) refuse(term.where, "the key {} appears twice", name);
                keys.push_back(key);
            }
            const std::int64_t extent = m_step.extentOf(at);
            if (!std::has_single_bit(static_cast<std::uint64_t>(extent))) {
                refuse(term.where, "XOR needs a power of two, but {} has size {}", term.name, extent);
            }
        }
    }

    /// An axis is called what its only factor is called, or what its factors' names share, or what it was called
    /// before.
    [[nodiscard]] std::vector<std::string> inputNames() const {
        std::vector<std::string> taken;
        taken.reserve(m_step.factors.size());
        for (const Factor& factor : m_step.factors) taken.push_back(factor.name);
        std::vector<std::string> names;
        for (std::size_t axis = 0; axis < m_step.inputs.size(); ++axis) {
            const std::vector<int>& factors = m_step.inputs[axis];
            if (factors.size() == 1) {
                names.push_back(m_step.factors[factors[0]].name);
                continue;
            }
            const auto stem = [&](int factor) { return stemOf(m_step.factors[factor].name); };
            const bool shared =
                !factors.empty() && std::ranges::all_of(factors, [&](int f) { return stem(f) == stem(factors[0]); });
            taken.push_back(freeAxisName(shared ? std::string(stem(factors[0])) : m_input.names[axis], taken));
            names.push_back(taken.back());
        }
        return names;
    }

    [[nodiscard]] std::string outputName(const std::vector<int>& placements,
                                         const std::vector<std::string>& inputNames) const {
        if (placements.empty()) return "1";
        std::vector<int> factors;
        std::vector<std::string> names;
        for (const int placement : placements) {
            factors.push_back(m_step.placements[placement].factor);
            names.push_back(m_step.factors[factors.back()].name);
        }
        const auto whole = std::ranges::find(m_step.inputs, factors);
        if (whole != m_step.inputs.end()) return inputNames[whole - m_step.inputs.begin()];
        return names.size() == 1 ? names[0] : fmt::format("({})", join(names, " "));
    }

    [[nodiscard]] int factorNamed(const std::string& name) const {
        const auto found = std::ranges::find(m_step.factors, name, &Factor::name);
        return found == m_step.factors.end() ? -1 : static_cast<int>(found - m_step.factors.begin());
    }

    [[nodiscard]] int placementNamed(const std::string& name) const {
        const auto found = std::ranges::find(m_rightTerms, name, &PatternTerm::name);
        return found == m_rightTerms.end() ? -1 : static_cast<int>(found - m_rightTerms.begin());
    }

    [[nodiscard]] const PatternSize* sizeOf(const std::string& name) const {
        const auto found = std::ranges::find(m_pattern.sizes, name, &PatternSize::name);
        return found == m_pattern.sizes.end() ? nullptr : &*found;
    }

    Pattern m_pattern;
    const Axes& m_input;
    Rearrangement m_step;
    std::vector<const PatternTerm*> m_rightTerms;  ///< One for each placement.
};

}  // namespace

Stage makeRearrangement(std::string_view text, const Axes& input) {
    Stage stage = Resolver(parsePattern(text), input).resolve();
    stage.text = trim(text);
    return stage;
}

}  // namespace layoutscope
