#pragma once

#include "core/analysis/audit/model_files.h"
#include "core/analysis/audit/sentence_modules.h"

namespace layoutscope::auditing {

/// The two checkpoints of an audit, with their configs and the conventions that they are held to.
class Sides {
public:
    /// Throws if a config cannot be read.
    Sides(const ModelFile& referenceFile, const ModelFile& otherFile, AuditOptions options);

    /// Works out what the files show that a converter computed. Call it once, before the others.
    void compute(LayoutCache& cache, const std::stop_token& stop);
    /// The references that went into computed tensors, and have no partner of their own, are in none of its lists.
    [[nodiscard]] Pairing pairUp(LayoutCache& cache, const std::stop_token& stop) const;
    /// One for each pair. Call it once.
    [[nodiscard]] std::vector<Expectation> expectationsFor(const std::vector<Pair>& pairs);
    /// Also lets a computed side be off by its arithmetic.
    void noteComputations(const Pair& pair, Expectation& expectation);
    [[nodiscard]] std::vector<CheckedSetting> settings(const std::vector<Pair>& pairs,
                                                       const std::stop_token& stop) const;

    [[nodiscard]] const AuditOptions& options() const { return m_options; }
    /// Then the other's names say where each constant should run, and the checks on a graph go backwards.
    [[nodiscard]] bool hasGraphFirst() const { return reference.isGraph() && !other.isGraph(); }

    Checkpoint reference;
    Checkpoint other;
    std::optional<Convention> expected;  ///< The user's, for the architecture at hand.
    std::optional<FoldedEpsilon> foldedEpsilon;

private:
    /// `settled` names the references that a convention has computed.
    void computeAsExporters(const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop);
    void moveScalesOfSource(const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop);
    void pairByNames(Pairing& pairing, LayoutCache& cache) const;
    /// Whether the other side may lack the shapes and single numbers of a graph.
    [[nodiscard]] bool dropsSettings() const;
    /// Returns the other's constants that no tensor of the reference can have become.
    Entries setAsideNonWeights(Pairing& pairing, LayoutCache& cache) const;

    AuditOptions m_options;
    SentenceModules m_referenceModules;
    SentenceModules m_otherModules;
    ModelConfig m_referenceConfig;
    ModelConfig m_otherConfig;
    std::optional<CheckedSetting> m_normalisation;
    Epsilons m_referenceEpsilons;
    Epsilons m_otherEpsilons;
    std::optional<DType> m_otherHalfType;
    bool m_fromGguf;
    bool m_toGguf;
    Convention m_gguf;  ///< For the architecture of the side that is a GGUF file.
    Convention m_export = exportConvention();
    bool m_knowsArchitecture = false;
    /// A graph has no names for the rules, so the GGUF file stands for a checkpoint and its config.
    bool m_isGgufBesideGraph = false;
};

}  // namespace layoutscope::auditing
