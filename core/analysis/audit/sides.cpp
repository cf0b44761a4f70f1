#include "core/analysis/audit/sides.h"

#include <algorithm>

#include "core/analysis/audit/adapter_config.h"
#include "core/analysis/audit/audited_weights.h"
#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/epsilons.h"
#include "core/analysis/audit/graph_orders.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/graph_rope.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/rope.h"
#include "core/analysis/audit/row_orders.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/audit/spelled_settings.h"
#include "core/analysis/audit/stated_curves.h"
#include "core/analysis/audit/stated_settings.h"
#include "core/analysis/audit/structure.h"
#include "core/analysis/audit/unused_heads.h"
#include "core/analysis/measure/masks.h"
#include "core/io/schemes/schemes.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// Takes those out of a list for which `leaves` holds.
Entries takeOut(Entries& entries, const std::function<bool(const TensorEntry&)>& leaves) {
    const auto leaving =
        std::ranges::stable_partition(entries, [&](const TensorEntry* entry) { return !leaves(*entry); });
    Entries taken(leaving.begin(), leaving.end());
    entries.erase(leaving.begin(), leaving.end());
    return taken;
}

/// A scale or a zero point that belongs to no weight.
bool isActivationScale(const TensorEntry& entry) {
    // PyTorch's quantised layers keep those of their results under these names.
    const bool ofResult =
        entry.shape.empty() && (entry.name.ends_with(".scale") || entry.name.ends_with(".zero_point"));
    if (!entry.use) return ofResult || namesActivationScale(entry.name);
    return entry.use->role == ConstantRole::Scale || entry.use->role == ConstantRole::ZeroPoint;
}

/// Or an axis or the like, as opposed to a table of indices.
bool isShape(const TensorEntry& entry) {
    constexpr std::int64_t kLongestShape = 8;
    return isGraphSetting(entry) && entry.dtype && !isFloat(*entry.dtype) && elementCount(entry.shape) <= kLongestShape;
}

/// OpenVINO keeps a weight that it has stacked with others, if an operator asks for its shape.
bool isReadOnlyForItsShape(const TensorEntry& entry) {
    return isReadOnlyBy(entry.use,
                        [](const Wiring::Operator& step) { return step.op == "ShapeOf" || step.op == "Shape"; });
}

/// BERT's pooler, in a model that classifies whole texts.
bool feedsClassifier(const TensorEntry& entry, const Checkpoint& side, const ModelConfig& config) {
    return scopeOf(entry.name).ends_with("bert.pooler.dense.") && side.find("classifier.weight") != nullptr &&
           !config.namesClass("TokenClass");
}

/// One number, as often as a shape calls for.
bool isFill(const TensorEntry& entry) {
    return isOperand(entry) && Piece{&entry}.count() > 1 && isUniform({&entry});
}

/// Whether an optimiser has been over a graph, which folds, merges and fuses its shapes and numbers away.
bool wasRewritten(const Listing& before, const Listing& after) {
    /// Losing one operation takes its operator, its number, and the operator that gives that.
    constexpr std::size_t kMostLostAtOnce = 3;
    const auto partsOf = [](const Listing& listing) {
        std::multiset<std::string> parts;
        const Wiring* wiring = nullptr;
        for (const TensorEntry& entry : listing.tensors) {
            if (isGraphSetting(entry)) parts.emplace();
            if (entry.use && entry.use->wiring) wiring = entry.use->wiring.get();
        }
        for (std::size_t i = 0; wiring != nullptr && i < wiring->operators.size(); ++i)
            parts.insert(wiring->operators[i].op);
        return parts;
    };
    std::vector<std::string> changed;
    std::ranges::set_symmetric_difference(partsOf(before), partsOf(after), std::back_inserter(changed));
    return changed.size() > kMostLostAtOnce;
}

/// A checkpoint leaves masks and rotary tables to the model's code. Another graph may hold the same rope in another
/// form.
void setAsideWhatCodeMakes(Pairing& pairing, const Listing& graph, const Checkpoint& other) {
    const bool toGraph = other.isGraph();
    const std::set<const TensorEntry*> rotary = rotaryConstantsIn(graph, toGraph ? other.listing().get() : nullptr);
    pairing.setAside([&](const TensorEntry& entry) {
        return rotary.contains(&entry) ||
               (!toGraph && (changesNothing(entry) || (isOperand(entry) && isAll({&entry}, 0, kWeakestMask))));
    });
}

/// That of a graph's largest tensor, if it is a float of 16 bits: the model was then cast before it was exported.
std::optional<DType> halfTypeOf(const Listing& graph) {
    const auto largest = std::ranges::max_element(graph.tensors, {}, [](const TensorEntry& entry) {
        return entry.use && entry.use->role == ConstantRole::Weight ? Piece{&entry}.count() : 0;
    });
    const bool isHalf = largest != graph.tensors.end() && largest->use && !largest->quantised &&
                        (largest->dtype == DType::Float16 || largest->dtype == DType::BFloat16);
    return isHalf ? largest->dtype : std::nullopt;
}

ModelConfig configOf(const Listing& weights, const SentenceModules& modules) {
    ModelConfig config = ModelConfig::of(weights);
    modules.addSettingsTo(config);
    return config;
}

std::optional<double> epsilonStatedIn(const AuditOptions& options) {
    if (options.pairs && options.pairs->epsilon) return options.pairs->epsilon;
    return options.expected ? options.expected->epsilon : std::nullopt;
}

}  // namespace

Sides::Sides(const ModelFile& referenceFile, const ModelFile& otherFile, AuditOptions options)
    : reference(weightsToAudit(withHeadsOfBaseModel(referenceFile.listing, *otherFile.listing), *otherFile.listing)),
      other(weightsToAudit(withHeadsOfBaseModel(otherFile.listing, *referenceFile.listing), *referenceFile.listing)),
      m_options(std::move(options)),
      m_referenceModules(*referenceFile.whole),
      m_otherModules(*otherFile.whole),
      m_referenceConfig(configOf(*referenceFile.whole, m_referenceModules)),
      m_otherConfig(configOf(*otherFile.whole, m_otherModules)),
      m_referenceEpsilons(*referenceFile.listing, m_referenceConfig, epsilonStatedIn(m_options)),
      m_otherEpsilons(*otherFile.listing, m_otherConfig, epsilonStatedIn(m_options)),
      m_otherHalfType(halfTypeOf(*otherFile.listing)),
      m_fromGguf(!architectureOf(*referenceFile.listing).empty()),
      m_toGguf(!architectureOf(*otherFile.listing).empty()) {
    const Listing& gguf = m_toGguf ? *otherFile.listing : *referenceFile.listing;
    m_gguf = ggufConvention().forFile(gguf);
    m_knowsArchitecture = m_gguf.architectures.contains(architectureOf(gguf));
    m_isGgufBesideGraph = m_knowsArchitecture && (!m_options.expected || m_options.expected->architectures.empty()) &&
                          (reference.isGraph() || other.isGraph());
    if (m_isGgufBesideGraph) (m_toGguf ? m_otherConfig : m_referenceConfig) = configStatedIn(gguf, m_gguf);
    if (m_options.expected) expected = m_options.expected->forFile(gguf);
    if (m_options.expected) m_export.addGraphKeysOf(*m_options.expected);
    if (m_options.pairs) m_export.addGraphKeysOf(*m_options.pairs);
    std::ranges::move(idleLayersIn(m_referenceConfig), std::back_inserter(m_export.idle));
    if (!referenceFile.path.empty()) reference.takeCopy();
    if (!otherFile.path.empty()) other.takeCopy();
}

void Sides::compute(LayoutCache& cache, const std::stop_token& stop) {
    const auto isLeftOut = [&](const std::string& name) { return m_options.ignores(name); };
    for (Checkpoint* side : {&reference, &other}) {
        spellOutNumbers(*side);
        spellOutListedNumbers(*side);
    }
    for (Checkpoint* side : {&reference, &other}) {
        const Checkpoint& opposite = side == &reference ? other : reference;
        const std::optional<std::filesystem::path> folder = modelFolderOf(*side->listing());
        if (side == &reference && !m_options.adapter.empty()) {
            mergeAdapter(*side, opposite, m_options.adapter, isLeftOut);
        } else if (folder && side->listing()->format != "folder" && holdsAdapter(*folder)) {
            mergeAdapter(*side, opposite, *folder, isLeftOut);
        }
    }
    m_referenceModules.addTo(reference);
    m_otherModules.addTo(other);
    keepAdapterStrength(reference, other, cache);
    std::set<std::string> settled;
    if (expected) computeDeclared(*expected, reference, other, m_referenceConfig, settled, cache);
    if (m_isGgufBesideGraph) {
        undoRowOrders(m_toGguf ? other : reference, m_gguf);
        takeRotaryFactors(m_toGguf ? other : reference, m_toGguf ? m_otherConfig : m_referenceConfig);
    } else if (m_knowsArchitecture && m_fromGguf != m_toGguf) {
        Checkpoint& source = m_toGguf ? reference : other;
        std::set<std::string> declared = settled;
        computeDeclared(m_gguf, source, m_toGguf ? other : reference, m_toGguf ? m_referenceConfig : m_otherConfig,
                        declared, cache);
        if (!isGgufAdapter(*(m_toGguf ? other : reference).listing()))
            addRotaryFactors(source, m_toGguf ? m_referenceConfig : m_otherConfig);
    }
    computeAsExporters(settled, cache, stop);
}

// Either side may be the source, so each step is tried in both directions. They run in an optimiser's order.
void Sides::computeAsExporters(const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop) {
    const std::array directions{std::tuple(&reference, &other, &m_referenceConfig),
                                std::tuple(&other, &reference, &m_otherConfig)};
    for (const auto& [source, target, config] : directions) unblockFilters(*source, *target, cache);
    for (const auto& [source, target, config] : directions) {
        foldConstantOperators(*source, *target, cache, stop);
        std::set<std::string> declared = source == &reference ? settled : std::set<std::string>{};
        if (target->isGraph() && !source->isGraph())
            computeDeclared(m_export, *source, *target, *config, declared, cache);
        foldConstants(*source, *target, *config, cache);
        joinRecurrentGates(*source, *target);
        lookUpFixedRows(*source, *target, m_export, *config, cache);
        addSinusoids(*source, *target, *config);
        spellOutSlopes(*source, *target);
        repeatAsShown(*source, *target, cache);
        projectRelativePositions(*source, *target, *config, cache);
    }
    foldedEpsilon = foldBatchNorms(reference, other, m_referenceEpsilons, settled, cache, stop);
    if (const auto backwards = foldBatchNorms(other, reference, m_otherEpsilons, {}, cache, stop))
        foldedEpsilon = backwards;
    for (const auto& [source, target, config] : directions) mergeBranches(*source, *target, cache);
    m_normalisation = foldInputNormalisation(reference, other, m_referenceConfig, cache);
    if (!m_normalisation) foldInputNormalisation(other, reference, m_otherConfig, cache);
    for (const auto& [source, target, config] : directions) mergeChains(*source, *target, m_export, cache, stop);
    for (const auto& [source, target, config] : directions) {
        foldStatedFactors(*source, *target, *config, cache);
        foldLearnedFactors(*source, *target, cache);
    }
    for (const auto& [source, target, config] : directions) moveNumbersOfActivations(*source, *target, cache);
    moveScalesOfSource(settled, cache, stop);
    foldIntoDenseLayers(reference, other, m_referenceConfig, settled, cache, stop);
    foldIntoDenseLayers(other, reference, m_otherConfig, {}, cache, stop);
    for (const auto& [source, target, config] : directions) passBiasesOn(*source, *target, cache);
}

void Sides::moveScalesOfSource(const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop) {
    if (hasGraphFirst()) {
        const auto namesake = [&](const std::string& name) {
            return reference.find(name) != nullptr ? tryToOpen({reference.find(name)}) : std::nullopt;
        };
        return moveScales(other, reference, namesake, m_otherConfig, {}, cache, stop);
    }
    // The other's name for each tensor, and the order that it should have there.
    std::map<std::string, std::pair<Piece, Layout>> renamed;
    if (m_toGguf && !m_fromGguf && !m_isGgufBesideGraph) {
        Pairing pairing(*reference.listing(), *other.listing());
        pairing.byRules(m_gguf, PairedBy::Convention);
        std::erase_if(pairing.pairs, [](const Pair& pair) { return pair.reference.part.has_value(); });
        const auto expectations = describedExpectations(pairing.pairs, *reference.listing(), *other.listing());
        for (std::size_t i = 0; const Pair& pair : pairing.pairs) {
            const std::optional<Expectation>& expectation = expectations[i++];
            if (expectation && !expectation->layouts.empty() &&
                expectation->layouts[0].slotCount() == pair.other.count())
                renamed.try_emplace(pair.reference.entry->name, pair.other, expectation->layouts[0]);
        }
    }
    const auto partnerOf = [&](const std::string& name) -> std::optional<Values> {
        if (const TensorEntry* same = other.find(name)) return tryToOpen({same});
        const auto found = renamed.find(name);
        const std::optional<Values> values = found != renamed.end() ? tryToOpen(found->second.first) : std::nullopt;
        return values ? std::optional(values->takenAs(found->second.second)) : std::nullopt;
    };
    moveScales(reference, other, partnerOf, m_referenceConfig.values().empty() ? m_otherConfig : m_referenceConfig,
               settled, cache, stop);
}

Pairing Sides::pairUp(LayoutCache& cache, const std::stop_token& stop) const {
    Pairing pairing(*reference.listing(), *other.listing());
    takeOut(pairing.freeReferences, [&](const TensorEntry& entry) { return reference.usedUp.contains(entry.name); });
    takeOut(pairing.freeOthers, [&](const TensorEntry& entry) { return other.usedUp.contains(entry.name); });
    // Exporters number their shapes as they go, so in a rewritten graph the same name may be another shape's. They may
    // also leave the numbers of an operator that they took out.
    const auto isLeftOver = [&](const TensorEntry& entry) {
        const TensorEntry* namesake = reference.find(entry.name);
        return isShape(entry) || (!entry.use && namesake != nullptr && isGraphSetting(*namesake));
    };
    Entries shapes;
    if (!reference.isGraph()) {
        shapes = takeOut(pairing.freeOthers, isReadOnlyForItsShape);
    } else if (!other.isGraph()) {
        pairing.setAside(isReadOnlyForItsShape);
    } else if (wasRewritten(*reference.listing(), *other.listing())) {
        shapes = takeOut(pairing.freeOthers, isLeftOver);
        const std::set<const TensorEntry*> respelled = respelledConstantsOfAttentions(reference, other);
        pairing.setAside([&](const TensorEntry& entry) { return respelled.contains(&entry); });
    }
    pairByNames(pairing, cache);
    const Entries settings = setAsideNonWeights(pairing, cache);
    // Those are checked among the settings.
    const bool leavesRopeToCode = !reference.isGraph() && !ropesOf(m_referenceConfig).empty();
    const auto ofRope = leavesRopeToCode ? rotaryConstantsIn(*other.listing()) : std::set<const TensorEntry*>{};
    takeOut(pairing.freeOthers, [&](const TensorEntry& entry) { return ofRope.contains(&entry); });
    const auto pairedWithout = [&](const std::vector<Entries>& heads) {
        Pairing rest = pairing;
        for (const Entries& head : heads)
            rest.setAside([&](const TensorEntry& entry) { return std::ranges::count(head, &entry) > 0; });
        rest.byContent(cache, stop);
        if (hasGraphFirst()) rest.flip();
        pairLeftoversLikeSiblings(rest);
        pairLikeSiblings(rest.pairs);
        holdToGraph(rest, hasGraphFirst() ? other : reference, hasGraphFirst() ? reference : other, cache, stop);
        if (hasGraphFirst()) rest.flip();
        return rest;
    };
    // Content would find something for a head that is not there, so it is first tried without.
    std::vector<Entries> heads =
        unusedHeadsIn(pairing, reference, other, m_referenceModules, m_referenceConfig, m_otherConfig, cache);
    Pairing headless = pairedWithout(heads);
    const auto mayBeThere = [&](const Entries& head) { return mayHoldDamaged(headless.freeOthers, head); };
    pairing = std::erase_if(heads, mayBeThere) > 0 ? pairedWithout(heads) : std::move(headless);
    pairing.addReplicas();
    pairTies(pairing, reference, other, m_otherConfig);
    if (other.isGraph()) pairing.setAside(changesNothing);
    if (dropsSettings()) pairing.setAside(isFill);
    if (reference.isGraph() || other.isGraph())
        pairing.setAside([](const TensorEntry& entry) { return elementCount(entry.shape) == 0; });
    if (reference.isGraph() && !pairing.freeReferences.empty())
        setAsideWhatCodeMakes(pairing, *reference.listing(), other);
    allowNewTokens(pairing.pairs, *other.listing(), m_otherConfig);
    for (const Entries* apart : {&std::as_const(shapes), &settings})
        pairing.freeOthers.insert(pairing.freeOthers.end(), apart->begin(), apart->end());
    pairing.freeReferences.insert(pairing.freeReferences.end(), pairing.keptApart.begin(), pairing.keptApart.end());
    std::ranges::sort(pairing.freeOthers);
    std::ranges::stable_sort(pairing.pairs, {}, [](const Pair& pair) { return pair.reference.entry; });
    return pairing;
}

std::vector<Expectation> Sides::expectationsFor(const std::vector<Pair>& pairs) {
    const Listing& before = *reference.listing();
    const Listing& after = *other.listing();
    std::vector<Expectation> expectations =
        expected ? expectationsUnder(*expected, pairs, before, after) : inferExpectations(pairs, before, after);
    // A convention has one order for a table, and a graph's tied head needs another.
    const auto byOperators = expected ? graphExpectations(pairs) : std::vector<std::optional<Expectation>>{};
    for (std::size_t i = 0; i < byOperators.size(); ++i) {
        if (pairs[i].how == PairedBy::Tie) expectations[i] = byOperators[i].value_or(expectations[i]);
    }
    if (!m_isGgufBesideGraph) return expectations;
    const std::string title = titleOf(m_gguf, architectureOf(m_toGguf ? after : before));
    for (std::size_t i = 0; i < pairs.size() && !expected; ++i)
        expectRowOrder(pairs[i], m_fromGguf, title, expectations[i]);
    restoreRowOrders(m_toGguf ? other : reference);
    return expectations;
}

void Sides::noteComputations(const Pair& pair, Expectation& expectation) {
    reference.allowArithmetic(pair.reference.entry->name, pair.other);
    other.allowArithmetic(pair.other.entry->name, pair.reference);
    if (pair.other.entry->dtype == DType::Float32 && !pair.other.entry->quantised)
        expectation.through = m_otherHalfType;
    // Neither of the two floats of 16 bits holds all values of the other.
    expectation.backwards =
        expectation.backwards || pair.reference.entry->use || m_isGgufBesideGraph ||
        (pair.reference.entry->dtype == DType::Float16 && pair.other.entry->dtype == DType::BFloat16);
    // Each exporter works out the tables of a model's code by itself.
    expectation.bothConverted =
        m_isGgufBesideGraph || (isOperand(*pair.reference.entry) && isOperand(*pair.other.entry) &&
                                reference.listing()->format != other.listing()->format);
    expectation.computation = reference.computationOf(pair.reference.entry->name);
    if (!expectation.computation) expectation.computation = other.computationOf(pair.other.entry->name);
    expectation.computesOther = expectation.computation && !reference.computationOf(pair.reference.entry->name);
}

// Names come before content even when nothing is expected: content alone would pass two tensors that were swapped.
void Sides::pairByNames(Pairing& pairing, LayoutCache& cache) const {
    if (m_options.pairs) pairing.byRules(*m_options.pairs, PairedBy::Hand);
    if (expected) pairing.byRules(*expected, PairedBy::Convention);
    for (const Checkpoint* side : {&reference, &other}) {
        const Checkpoint& opposite = side == &reference ? other : reference;
        for (const auto& [name, partner] : side->partners) {
            if (std::ranges::count(pairing.freeReferences, side->find(name)) > 0 &&
                std::ranges::count(pairing.freeOthers, opposite.find(partner)) > 0)
                pairing.add({side->find(name)}, {opposite.find(partner)}, 0, PairedBy::Content);
        }
        pairing.dropPaired();
        pairing.flip();
    }
    pairing.byRanks();
    pairing.byName(cache);
    if (expected) return;
    for (const Convention& convention : shippedConventions())
        pairing.byRules(&convention == &ggufConvention() ? m_gguf : convention, PairedBy::Convention);
    if (!m_fromGguf || m_toGguf) return;
    pairing.flip();
    pairing.byRules(m_gguf, PairedBy::Convention);
    takeOut(pairing.freeReferences, [&](const TensorEntry& entry) { return m_gguf.ignores(entry.name); });
    pairing.flip();
}

bool Sides::dropsSettings() const {
    return !other.isGraph() || reference.listing()->format != other.listing()->format ||
           wasRewritten(*reference.listing(), *other.listing());
}

Entries Sides::setAsideNonWeights(Pairing& pairing, LayoutCache& cache) const {
    const Listing& before = *reference.listing();
    const Listing& after = *other.listing();
    const std::set<std::string> inputs = reference.inputs();
    takeOut(pairing.freeReferences, [&](const TensorEntry& entry) { return inputs.contains(entry.name); });
    if (expected || m_toGguf)
        pairing.setAside([&](const TensorEntry& entry) {
            return expected ? expected->ignores(entry.name)
                            : m_gguf.ignores(entry.name) && !feedsClassifier(entry, reference, m_referenceConfig);
        });
    setAsideUnused(pairing, after);
    if (other.isGraph()) {
        ShownValues shown(other, cache);
        pairing.setAside([&](const TensorEntry& entry) {
            return matchesAny(m_export.idle, entry.name)
                       ? isAllZero({&entry}) || !shown.shows(entry)
                       : matchesAny(m_export.idleIfZero, entry.name) && isAllZero({&entry});
        });
    }
    // A float model has no use for the scales of activations, nor a checkpoint for a graph's shapes and limits.
    if (hasQuantisedWeights(after) && !hasQuantisedWeights(before)) takeOut(pairing.freeOthers, isActivationScale);
    if (hasQuantisedWeights(before) && !hasQuantisedWeights(after)) pairing.setAside(isActivationScale);
    if (other.isGraph())
        pairing.setAside([](const TensorEntry& entry) {
            return !entry.use && elementCount(entry.shape) == 1 && changesNothing(entry);
        });
    const bool mayLackSettings = dropsSettings();
    if (mayLackSettings) {
        const std::set<std::string> lost =
            reference.isGraph() && other.isGraph() ? lostFactors(reference, other) : std::set<std::string>{};
        pairing.setAside([&](const TensorEntry& entry) {
            return !lost.contains(entry.name) &&
                   (isGraphSetting(entry) || (entry.use && elementCount(entry.shape) == 1 && changesNothing(entry)));
        });
    }
    const auto counts = [](const TensorEntry* entry) {
        return entry->dtype && !isFloat(*entry->dtype) && !entry->quantised;
    };
    if ((reference.isGraph() && !mayLackSettings) || std::ranges::any_of(pairing.freeReferences, counts)) return {};
    return takeOut(pairing.freeOthers,
                   [](const TensorEntry& entry) { return entry.use && entry.use->role == ConstantRole::Setting; });
}

}  // namespace layoutscope::auditing
