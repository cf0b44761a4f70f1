#pragma once

// Checks that every tensor of one checkpoint arrived in another, as it should have.

#include <filesystem>
#include <memory>
#include <set>

#include "core/analysis/audit/epsilons.h"
#include "core/analysis/audit/pair_check.h"

namespace layoutscope::auditing {

struct AuditOptions {
    std::optional<Convention> expected;  ///< If empty, the audit works out what to expect.
    std::optional<Convention> pairs;     ///< Pairs that the user has settled. Its layouts and values do not count.
    std::string only;                    ///< A glob for the reference's names; empty for all.
    std::vector<std::string> ignored;    ///< Globs for tensors and settings to leave out.
    std::filesystem::path adapter;  ///< A PEFT adapter's folder, to merge into the reference in place of any beside it.
    std::optional<double> relative;  ///< These two are as in CompareOptions.
    std::optional<double> absolute;

    /// For the audit's own use: what a glob may have before the name of a file's tensor, in each side's folder.
    std::array<std::string, 2> paths;

    [[nodiscard]] bool ignores(const std::string& name) const;
    /// Whether `only` lets it in.
    [[nodiscard]] bool covers(const std::string& name) const;
};

struct Audit {
    /// A tensor of the reference that went into a computed one, and the pair that checks it.
    struct Input {
        const TensorEntry* entry = nullptr;
        std::size_t pair = 0;
    };

    /// These two list each quantised weight once, under its own name: see listingOfWeights(). A computed tensor
    /// takes the place of the one that it is named after.
    std::shared_ptr<const Listing> reference;
    std::shared_ptr<const Listing> other;
    std::string convention;          ///< The name of the expected one; empty if there is none.
    std::vector<AuditedPair> pairs;  ///< In the reference's order.
    Entries unpairedReferences;
    Entries unpairedOthers;
    Entries ignored;                      ///< References that need no partner, by the convention or the options.
    std::set<std::string> pairedOutside;  ///< References that have a partner, but that `only` leaves out.
    std::vector<Input> inputsOfComputed;
    std::set<const TensorEntry*> intruders;          ///< The unpaired others that would change the model.
    std::set<const TensorEntry*> calledForByConfig;  ///< The unpaired references that no file holds.
    std::vector<CheckedSetting> settings;
    std::optional<FoldedEpsilon> foldedEpsilon;  ///< Set if BatchNorms were folded.
    /// If the files of a folder were audited one by one: the listings that the entries above are in.
    std::vector<std::shared_ptr<const Listing>> parts;
    /// Of the unpaired references, those that some of these files have, with the name of the one that should too.
    std::map<const TensorEntry*, std::string> missedBy;

    /// Whether every pair and setting is ok, every tensor of the reference has a partner, and nothing left over fails.
    [[nodiscard]] bool ok() const;
    /// Whether a tensor that only the other side has fails the audit: an intruder, or an unreadable file.
    [[nodiscard]] bool failsOn(const TensorEntry& unpairedOther) const;
    /// Every file of both sides, which no output may replace.
    [[nodiscard]] std::vector<std::filesystem::path> inputs() const;
};

/// Told of results as they arrive, on the audit's thread. Either may be empty.
struct AuditWatcher {
    std::function<void(const Audit&)> paired;
    std::function<void(std::size_t index, const AuditedPair&)> checked;
};

/// Opens weightsAt() the path. Throws if they hold no tensors.
[[nodiscard]] std::shared_ptr<const Listing> openCheckpoint(const std::filesystem::path& path,
                                                            const std::stop_token& stop = {});

/// Throws an Error if there is nothing to audit, and Cancelled. Trouble with one tensor is a finding.
[[nodiscard]] Audit runAudit(const std::shared_ptr<const Listing>& storedReference,
                             const std::shared_ptr<const Listing>& storedOther, const AuditOptions& options = {},
                             const PassControl& control = {}, const AuditWatcher& watcher = {});

/// The audit's pairs and the layouts that it found, to hold later conversions to. A layout that the user's convention
/// expected is kept.
[[nodiscard]] Convention conventionOf(const Audit& audit);

}  // namespace layoutscope::auditing
