// Only a Keras config says which layer a BatchNorm follows. Otherwise the layers near it by name are tried,
// and what the target shows for most of its siblings holds for all, so that one wrong folding fails.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/keras_layers.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/search/likeness.h"
#include "core/base/fail.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

constexpr std::size_t kMostLayersTried = 16;
/// Keras numbers each class of layers by itself, so none is nearer than another.
constexpr std::size_t kMostKerasLayersTried = 256;
constexpr std::size_t kNormsShowingEpsilon = 24;
/// At this likeness no other layer need be tried.
constexpr double kSurelyFolded = 1.995;
/// A fresh BatchNorm changes a weight by less than this, which must not count against folding it.
constexpr double kSameLikeness = 1e-3;

/// A weight, and the axis of its outputs.
struct Site {
    std::string weight;
    std::size_t axis = 0;
    std::string bias;   ///< Empty if it has none.
    std::string label;  ///< What the siblings' sites share with it.
};

/// The names of its tensors. The first two may be empty.
struct Norm {
    std::string gamma;
    std::string beta;
    std::string mean;
    std::string variance;
    std::vector<Site> sites;  ///< The likeliest first.
    std::optional<Site> site;
    bool standsAlone = false;  ///< Its layers all arrived as they were.
    bool keepsScale = false;   ///< A graph shows that it went into no layer before it.
    bool isSure = false;       ///< The target surely shows its site.
    bool goesForward = false;  ///< It went into the layer after it.
    std::string mergedBias;    ///< Of such a layer, if it went into the norm's shift.
    double epsilon = 0;
};

/// RepVGG and its kin run such a norm beside their filters, and not after one.
bool isBranch(const Norm& norm) {
    return layerOf(norm.variance).ends_with("identity");
}

bool isOfKeras(const Norm& norm) {
    return namesKerasVariable(norm.variance) || namesKerasWeight(norm.gamma);
}

/// The name of a tensor beside `name`, with one of these leaves; or empty.
std::string beside(const Checkpoint& side, const std::string& name, std::initializer_list<const char*> leaves) {
    for (const char* leaf : leaves) {
        std::string other = scopeOf(name) + leaf + (name.ends_with(":0") ? ":0" : "");
        if (side.find(other) != nullptr) return other;
    }
    return "";
}

std::string inSameOperator(const Checkpoint& side, const ConstantUse& use, ConstantRole role) {
    for (const TensorEntry& entry : side.listing()->tensors) {
        if (!entry.use || entry.use->wiring != use.wiring || entry.use->role != role) continue;
        // Two norms of one input have equal means, which are then stored once. Nothing is folded into those.
        if (entry.use->order == use.order ||
            (role == ConstantRole::Mean && std::ranges::count(usesOf(entry.use), use.order, &Wiring::Use::order) > 0))
            return entry.name;
    }
    return "";
}

/// Whether it is the last variable of a BatchNorm of Keras 3 that lacks its scale or its shift, or both.
bool endsShortKerasNorm(const Checkpoint& side, const std::string& name) {
    return namesKerasVariable(name) && leafOf(layerOf(layerOf(name))).starts_with("batch_normalization") &&
           beside(side, name, {"3", "2", "1"}) == name && leafOf(name) != "3";
}

std::vector<Norm> normsIn(const Checkpoint& side) {
    const KerasLayers keras(*side.listing());
    std::vector<Norm> norms;
    for (const TensorEntry& entry : side.listing()->tensors) {
        if (entry.shape.size() != 1) continue;
        Norm norm{.variance = entry.name};
        if (entry.use && entry.use->role == ConstantRole::Variance) {
            norm.gamma = inSameOperator(side, *entry.use, ConstantRole::Weight);
            norm.beta = inSameOperator(side, *entry.use, ConstantRole::Bias);
            norm.mean = inSameOperator(side, *entry.use, ConstantRole::Mean);
        } else if (endsShortKerasNorm(side, entry.name)) {
            const bool hasThree = leafOf(entry.name) == "2";
            norm.mean = beside(side, entry.name, {hasThree ? "1" : "0"});
            if (hasThree)
                (keras.setting(keras.holding(entry.name), "center") == "false" ? norm.gamma : norm.beta) =
                    beside(side, entry.name, {"0"});
        } else if (roleInNorm({.name = entry.name}) == ConstantRole::Variance) {
            norm.gamma = beside(side, entry.name, {"weight", "gamma", "0"});
            norm.beta = beside(side, entry.name, {"bias", "beta", "1"});
            norm.mean = beside(side, entry.name, {"running_mean", "moving_mean", "_mean", "2"});
        }
        if (!norm.mean.empty()) norms.push_back(std::move(norm));
    }
    return norms;
}

class Folder {
public:
    Folder(Checkpoint& source, const Checkpoint& target, LayoutCache& cache)
        : m_source(source), m_shown(target, cache), m_toGraph(target.isGraph()), m_keras(*source.listing()) {
        for (const TensorEntry& entry : source.listing()->tensors) {
            if (entry.shape.size() < 2) continue;
            m_weights.push_back(entry.name);
            if (const std::string layer = m_keras.holding(entry.name); !layer.empty()) m_kernels[layer] = entry.name;
        }
    }

    /// Whether the target has a tensor with the variances, which are then not folded. A graph stores fresh ones once
    /// for all its norms, so the scale must then tell.
    bool keepsStatistics(const Norm& norm, const Checkpoint& target) {
        if (m_toGraph && isConstant({m_source.find(norm.variance)}) && !norm.gamma.empty() &&
            !isConstant({m_source.find(norm.gamma)}))
            return m_shown.likenessTo(Formula("x"), {{"x", entry(norm.gamma)}}, [](const TensorEntry* each) {
                return !usesOf(each->use).empty() && each->use->wiring->operators[each->use->order].node.epsilon;
            }) >= kSurelyShown;
        if (target.find(norm.variance) != nullptr) return true;
        const bool onlyVariances = target.isGraph();
        return m_shown.likenessTo(Formula("x"), {{"x", entry(norm.variance)}}, [&](const TensorEntry* each) {
            return !onlyVariances || (each->use && each->use->role == ConstantRole::Variance);
        }) >= kSurelyShown;
    }

    /// LiteRT's converter subtracts the mean, and multiplies by the inverse deviation and the scale in turn. If the
    /// target shows that, the variances become the former, and nothing is folded.
    bool keepTermsApart(const Norm& norm) {
        const auto shows = [&](const std::string& name, const Formula& formula, char sign) {
            return !name.empty() && !isConstant({m_source.find(name)}) &&
                   m_shown.likenessTo(formula, {{"x", entry(name)}}, [&](const TensorEntry* each) {
                       return isReadOnlyBy(each->use,
                                           [&](const auto& step) { return step.node.elementwise.sign == sign; });
                   }) >= kSurelyShown;
        };
        if (!m_toGraph || m_source.find(norm.variance)->use) return false;
        const Formula inverse(fmt::format("1 / sqrt(x + {:.7g})", norm.epsilon));
        const int scales = int{shows(norm.variance, inverse, '*')} + int{shows(norm.gamma, Formula("x"), '*')};
        // Any one of the three may be damaged.
        if (scales == 0 || (!shows(norm.mean, Formula("x"), '-') && (scales == 1 || m_shown.shows(entry(norm.mean)))))
            return false;
        m_source.compute(norm.variance, Computation::Kind::Declared, inverse, {}, {});
        return true;
    }

    /// Sets the norm's sites, and its site if the target shows one.
    void locate(Norm& norm) {
        norm.sites = isBranch(norm) ? std::vector<Site>{} : sitesNear(norm);
        double best = search::kNearlyEqual;
        norm.standsAlone = true;
        std::set<std::string> unchanged;
        for (const Site& site : norm.sites) {
            const double plain = m_shown.likenessTo(Formula("x"), {{"x", entry(site.weight)}});
            norm.standsAlone = norm.standsAlone && plain >= kSurelyShown;
            if (plain >= kSurelyShown) unchanged.insert(site.weight);
            for (const double epsilon : {norm.epsilon, kUsualEpsilons[norm.epsilon == kUsualEpsilons[1] ? 0 : 1]}) {
                const double folded =
                    m_shown.likenessTo(weightFormula(norm, site, epsilon), operandsOf(norm, site.weight));
                if (folded <= best || folded + kSameLikeness < plain) continue;
                best = folded;
                norm.site = site;
            }
            if (best >= kSurelyFolded) break;
        }
        norm.isSure = best >= kSurelyShown;
        if (isOfKeras(norm) && !norm.standsAlone)
            std::ranges::stable_partition(norm.sites,
                                          [&](const Site& site) { return !unchanged.contains(site.weight); });
        if (best >= kSurelyFolded || !m_toGraph) return;
        Norm alone = norm;
        alone.site.reset();
        const Result scale = resultsOf(alone, norm.epsilon)[0];
        norm.keepsScale =
            (!isConstant({m_source.find(norm.variance)}) &&
             m_shown.likenessTo(scale.formula, operandsOf(norm, scale.subject)) >= std::max(best, kSurelyShown));
        norm.goesForward = !norm.keepsScale && wentIntoNextLayer(norm, std::max(best, kSurelyShown));
        norm.keepsScale = norm.keepsScale || norm.goesForward;
        norm.standsAlone = norm.standsAlone || norm.keepsScale;
        if (norm.keepsScale) norm.site.reset();
    }

    /// A dense layer may take in both the norm before it and the one after it, and then shows neither alone.
    void locateAround(Norm& before, Norm& after) {
        const auto isPlaced = [](const Norm& norm) { return norm.isSure || norm.keepsScale; };
        for (const Site& site : after.sites) {
            if (isPlaced(before) || isPlaced(after)) return;
            const TensorEntry& weight = *m_source.find(site.weight);
            if (weight.shape.size() != 2 || weight.use ||
                weight.shape[1 - site.axis] != entry(before.variance).shape[0])
                continue;
            Checkpoint::Operands operands = operandsOf(after, site.weight);
            operands["x"] = formulaEntry(weightFormula(before, {.axis = 1 - site.axis}, before.epsilon),
                                         operandsOf(before, site.weight), weight.shape);
            if (m_shown.likenessTo(weightFormula(after, site, after.epsilon), operands) < kSurelyShown) continue;
            after.site = site;
            after.isSure = before.goesForward = before.keepsScale = before.standsAlone = true;
            before.site.reset();
        }
    }

    /// A graph that keeps a layer and scales its result may still add the layer's bias only once, with the shift.
    void mergeBias(Norm& norm, std::span<const Norm> all) {
        for (const Site& site : norm.site || norm.goesForward ? std::vector<Site>{} : norm.sites) {
            if (site.bias.empty() || entry(site.bias).shape != entry(norm.variance).shape) continue;
            if (std::ranges::any_of(all, [&](const Norm& each) { return each.site && each.site->bias == site.bias; }))
                continue;
            Norm merged = norm;
            merged.mergedBias = site.bias;
            const bool isShown = showsShiftOf(merged);
            const bool isLikeliest = site.weight == norm.sites[0].weight && !showsShiftOf(norm);
            if ((isShown || isLikeliest) && !m_shown.shows(entry(site.bias))) norm.mergedBias = site.bias;
            if (isShown) return;
        }
    }

    /// The usual epsilon that suits the target best, if that is not each norm's own.
    std::optional<double> betterEpsilonFor(std::span<const Norm> norms) {
        constexpr double kLeastDistance = 1e-6;
        /// An epsilon must bring the tensors this much nearer, as a logarithm, to replace a likelier one.
        constexpr double kLeastGain = 0.5;
        const auto misfitWith = [&](std::optional<double> epsilon) {
            double misfit = 0;
            for (std::size_t i = 0; i < norms.size(); i += norms.size() / kNormsShowingEpsilon + 1) {
                for (const Result& result : resultsOf(norms[i], epsilon.value_or(norms[i].epsilon)))
                    misfit += std::log(2 - m_shown.likenessTo(result.formula, operandsOf(norms[i], result.subject)) +
                                       kLeastDistance);
            }
            return misfit;
        };
        std::optional<double> best;
        double leastMisfit = misfitWith(best);
        for (const double epsilon : kUsualEpsilons) {
            if (const double misfit = misfitWith(epsilon); misfit + kLeastGain < leastMisfit)
                std::tie(best, leastMisfit) = std::pair(epsilon, misfit);
        }
        return best;
    }

    void fold(const Norm& norm) {
        const std::array<Result, 2> results = resultsOf(norm, norm.epsilon);
        const std::array operands{operandsOf(norm, results[0].subject), operandsOf(norm, results[1].subject)};
        for (std::size_t i = 0; i < results.size(); ++i) {
            Checkpoint::Operands used;
            std::vector<std::string> inputs;
            for (const std::string& symbol : results[i].formula.names()) {
                const std::string& name = (used[symbol] = operands[i].at(symbol)).name;
                if (name != results[0].subject && name != results[1].subject)
                    m_source.usedUp.insert(inputs.emplace_back(name));
            }
            m_source.compute(results[i].subject, Computation::Kind::Folded, results[i].formula, used, inputs);
        }
        m_source.foldedBiases[results[0].subject] = results[1].subject;
        // Cast to float16 first, a faint weight is rounded as the least normal number is. The fold scales that up.
        constexpr double kLeastNormal = 0x1p-14;
        const TensorEntry scales =
            formulaEntry(Formula(scaleOf(norm, norm.epsilon)), operands[1], operands[1].at("variance").shape);
        const std::optional<Values> values = norm.site ? tryToOpen({&scales}) : std::nullopt;
        double largest = 0;
        for (std::int64_t i = 0; values && i < values->count(); ++i)
            largest = std::fmax(largest, std::abs(values->at(i)));
        if (std::isfinite(largest)) m_source.noteCancelling(results[0].subject, kLeastNormal * largest);
    }

private:
    struct Result {
        std::string subject;
        Formula formula;
    };

    [[nodiscard]] TensorEntry entry(const std::string& name) const { return *m_source.find(name); }

    [[nodiscard]] Checkpoint::Operands operandsOf(const Norm& norm, const std::string& subject) const {
        Checkpoint::Operands operands{
            {"x", entry(subject)}, {"mean", entry(norm.mean)}, {"variance", entry(norm.variance)}};
        if (!norm.gamma.empty()) operands["gamma"] = entry(norm.gamma);
        if (!norm.beta.empty()) operands["beta"] = entry(norm.beta);
        if (!norm.mergedBias.empty()) operands["bias"] = entry(norm.mergedBias);
        return operands;
    }

    /// Whether a dense layer's inputs show its scale better than this. foldIntoDenseLayers() then takes it on.
    [[nodiscard]] bool wentIntoNextLayer(const Norm& norm, double rival) {
        return std::ranges::any_of(m_weights, [&](const std::string& name) {
            const TensorEntry& weight = *m_source.find(name);
            const Site site{.axis = 1 - outputAxesOf(weight)[0]};
            if (weight.use || weight.shape.size() != 2 ||
                weight.shape[site.axis] != m_source.find(norm.variance)->shape[0])
                return false;
            const double folded = m_shown.likenessTo(weightFormula(norm, site, norm.epsilon), operandsOf(norm, name));
            return folded > rival && folded > (2 + m_shown.likenessTo(Formula("x"), {{"x", weight}})) / 2;
        });
    }

    [[nodiscard]] bool showsShiftOf(const Norm& norm) {
        const Result shift = resultsOf(norm, norm.epsilon)[1];
        return m_shown.likenessTo(shift.formula, operandsOf(norm, shift.subject)) >= kSurelyShown;
    }

    static std::string scaleOf(const Norm& norm, double epsilon) {
        return fmt::format("{} / sqrt(variance + {:.7g})", norm.gamma.empty() ? "1" : "gamma", epsilon);
    }

    static Formula weightFormula(const Norm& norm, const Site& site, double epsilon) {
        return Formula(fmt::format("x * along({}, {})", site.axis, scaleOf(norm, epsilon)));
    }

    /// The weight, or the scale if it stands alone; and then the bias.
    static std::array<Result, 2> resultsOf(const Norm& norm, double epsilon) {
        const std::string scale = scaleOf(norm, epsilon);
        const bool hasBias = norm.site && !norm.site->bias.empty();
        const std::string shift = fmt::format(
            "{0}{1} - mean * ({2})", norm.beta.empty() ? "0" : "beta",
            hasBias || !norm.mergedBias.empty() ? fmt::format(" + {} * ({})", hasBias ? "x" : "bias", scale) : "",
            scale);
        const Result weight = norm.site ? Result{norm.site->weight, weightFormula(norm, *norm.site, epsilon)}
                                        : Result{norm.gamma.empty() ? norm.variance : norm.gamma, Formula(scale)};
        const Result bias{hasBias ? norm.site->bias : norm.beta.empty() ? norm.mean : norm.beta, Formula(shift)};
        return {weight, bias};
    }

    /// The axes that may hold a weight's outputs, the usual one first.
    static std::vector<std::size_t> outputAxesOf(const TensorEntry& weight) {
        const std::size_t last = weight.shape.size() - 1;
        if (weight.use && weight.use->axes.find('o') <= last) return {weight.use->axes.find('o')};
        const bool outputsFirst = leafOf(weight.name) == "weight";
        if (last == 1) return {outputsFirst ? 0 : last};
        return outputsFirst ? std::vector<std::size_t>{0, 1} : std::vector{last, last - 1};
    }

    /// The weights with as many outputs as it has channels, in the nearest scope that has any.
    [[nodiscard]] std::vector<Site> sitesNear(const Norm& norm) const {
        const TensorEntry variance = entry(norm.variance);
        const std::string layer = layerOf(norm.variance);
        const Numbers own = numbersOf(leafOf(layer));
        std::multimap<std::tuple<std::int64_t, std::size_t, std::size_t, std::int64_t>, Site> ranked;
        const auto stated = m_kernels.find(m_keras.before(m_keras.holding(norm.variance)));
        if (stated != m_kernels.end() && m_keras.hasOwnActivation(stated->first)) return {};
        for (const std::string& name : stated != m_kernels.end() ? std::vector{stated->second} : m_weights) {
            const TensorEntry& weight = *m_source.find(name);
            const std::string scope = scopeOf(std::string(name.begin(), std::ranges::mismatch(name, layer).in1));
            const std::string within = layerOf(name).substr(std::min(scope.size(), layerOf(name).size()));
            // Those of a layer in another module, such as a stem's sequence, say nothing of this norm.
            const Numbers numbers = within == leafOf(within) ? numbersOf(within) : Numbers{};
            // A sequence numbers a norm after its layer, and a block gives both one number.
            std::int64_t gap = own.empty() || numbers.empty() ? 0 : own.back() - numbers.back();
            Site site{
                .weight = name,
                .label = roleOf(within).empty() && within == leafOf(within) ? fmt::format("{} before", gap) : within};
            std::int64_t remoteness = -std::ssize(scope);
            const TensorEntry* bias = m_source.biasBeside(name);
            site.bias = bias != nullptr ? bias->name : namesKerasVariable(name) ? "" : beside(m_source, name, {"bias"});
            if (variance.use) {
                if (!weight.use || !leadsStraightTo(*weight.use, *variance.use)) continue;
                site = {.weight = name, .bias = inSameOperator(m_source, *weight.use, ConstantRole::Bias)};
                remoteness = variance.use->order - weight.use->order;
                gap = 0;
            }
            const std::vector<std::size_t> axes = outputAxesOf(weight);
            for (std::size_t i = 0; i < axes.size(); ++i) {
                site.axis = axes[i];
                if (weight.shape[site.axis] != variance.shape[0]) continue;
                if (i > 0) site.label += " by its other axis";
                ranked.emplace(
                    std::tuple(remoteness, i, within == leafOf(within) ? 0 : 1, gap < 0 ? INT32_MAX - gap : gap), site);
            }
        }
        const std::size_t most = isOfKeras(norm) ? kMostKerasLayersTried : kMostLayersTried;
        std::vector<Site> sites;
        for (const auto& [rank, site] : ranked) {
            // No norm is folded into a layer that runs after it.
            const bool isLater = std::get<3>(rank) > INT32_MAX && std::get<3>(ranked.begin()->first) <= INT32_MAX &&
                                 numbersOf(leafOf(layerOf(site.weight))).size() == 1;
            if (std::get<0>(rank) == std::get<0>(ranked.begin()->first) && !isLater && sites.size() < most)
                sites.push_back(site);
        }
        return sites;
    }

    Checkpoint& m_source;
    ShownValues m_shown;
    bool m_toGraph;
    KerasLayers m_keras;
    std::vector<std::string> m_weights;
    std::map<std::string, std::string> m_kernels;  ///< The last of each of those layers.
};

/// Norms with the same name in their blocks, and the same layers around them, follow the same layer.
void foldLikeSiblings(std::vector<Norm>& norms) {
    const auto kinOf = [](const Norm& norm) {
        std::set<std::string> kin{leafOf(layerOf(norm.variance))};
        for (const Site& site : norm.sites) kin.insert(site.label);
        return kin;
    };
    std::map<std::set<std::string>, std::map<std::string, int>> votes;
    for (const Norm& norm : norms) {
        if (norm.site) ++votes[kinOf(norm)][norm.site->label];
    }
    for (Norm& norm : norms) {
        std::map<std::string, int>& counts = votes[kinOf(norm)];
        for (const Site& site : norm.sites) {
            if (!norm.keepsScale && counts[site.label] > (norm.site ? counts[norm.site->label] : 0)) norm.site = site;
        }
    }
    // Of two that claim one layer, the nearer by name has it. The other may be a branch of its own, as in RepVGG.
    std::multimap<std::int64_t, Norm*, std::greater<>> byNearness;
    for (Norm& norm : norms) {
        if (norm.site)
            byNearness.emplace(std::ranges::mismatch(norm.variance, norm.site->weight).in1 - norm.variance.begin(),
                               &norm);
    }
    std::set<std::string> taken;
    for (const auto& [nearness, norm] : byNearness) {
        if (!taken.insert(norm->site->weight).second) norm->site.reset();
    }
    // A layer that is too damaged to show its norm is the likeliest one that has none yet.
    for (Norm& norm : norms) {
        for (const Site& site : norm.sites) {
            if (!norm.site && !norm.standsAlone && taken.insert(site.weight).second) norm.site = site;
        }
    }
}

}  // namespace

std::optional<FoldedEpsilon> foldBatchNorms(Checkpoint& source, const Checkpoint& target, const Epsilons& epsilons,
                                            const std::set<std::string>& settled, LayoutCache& cache,
                                            const std::stop_token& stop) {
    std::vector<Norm> norms = normsIn(source);
    if (norms.empty() || normsIn(target).size() >= norms.size()) return std::nullopt;
    Folder folder(source, target, cache);
    for (Norm& norm : norms) norm.epsilon = epsilons.of(*source.find(norm.variance)).value;
    std::erase_if(norms, [&](const Norm& norm) {
        return settled.contains(norm.gamma) || settled.contains(norm.beta) || folder.keepsStatistics(norm, target) ||
               folder.keepTermsApart(norm);
    });
    for (Norm& norm : norms) {
        if (stop.stop_requested()) throw Cancelled();
        folder.locate(norm);
    }
    const bool toGraph = target.isGraph();
    for (Norm& before : norms) {
        for (Norm& after : norms) {
            if (&before != &after && toGraph) folder.locateAround(before, after);
        }
    }
    // A graph has to do something with its norms. Any other file may simply have lost them.
    if (!toGraph && std::ranges::none_of(norms, [](const Norm& norm) { return norm.site && !norm.standsAlone; }))
        return std::nullopt;
    foldLikeSiblings(norms);
    std::erase_if(norms, [&](const Norm& norm) {
        return norm.site ? settled.contains(norm.site->weight) : !toGraph && !isBranch(norm);
    });
    for (Norm& norm : norms) folder.mergeBias(norm, norms);
    if (norms.empty()) return std::nullopt;
    const FoldedEpsilon folded{epsilons.of(*source.find(norms[0].variance)), folder.betterEpsilonFor(norms)};
    for (const Norm& norm : norms) folder.fold(norm);
    return folded;
}

}  // namespace layoutscope::auditing
