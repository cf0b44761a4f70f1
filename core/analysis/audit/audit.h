#pragma once

// Checks that every tensor of one checkpoint arrived in another.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/audit/judge.h"

namespace layoutscope::auditing {

struct AuditOptions {
    std::optional<Convention> expected;
    std::optional<Convention> pairs;  ///< Pairs that the user has settled. Only the names of its rules count.
    std::string only;                 ///< A glob for the reference's names; empty for all.
    bool thumbnails = false;
};

enum class Standing { Failure, Notice, Fine };

/// "fail", "note" or "ok".
[[nodiscard]] std::string_view nameOf(Standing standing);

struct AuditedPair : Pair {
    std::optional<Judgement> judgement;  ///< Empty until it has been judged.
    std::string oddity;                  ///< How it differs from its siblings in other layers; usually empty.

    /// @pre It has been judged.
    [[nodiscard]] Standing standing() const {
        return !judgement->ok ? Standing::Failure : oddity.empty() ? Standing::Fine : Standing::Notice;
    }
};

/// What several tensors have in common.
struct Finding {
    Standing kind = Standing::Fine;
    std::string text;  ///< "22 k_proj tensors permuted for 8 heads, expected 4".
    std::vector<std::size_t> pairs;
};

struct Audit {
    std::shared_ptr<const Listing> reference;
    std::shared_ptr<const Listing> other;
    std::string convention;          ///< The name of the expected one; empty if there is none.
    std::vector<AuditedPair> pairs;  ///< In the reference's order.
    Entries unpairedReferences;
    Entries unpairedOthers;
    Entries ignored;                ///< References that, by the convention, need no partner.
    std::vector<Finding> findings;  ///< Failures first.

    /// Whether every pair is ok, and every tensor of the reference has a partner.
    [[nodiscard]] bool ok() const;
    /// "14 of 16 pairs ok".
    [[nodiscard]] std::string summary() const;
    /// Every file of both sides, which no output may replace.
    [[nodiscard]] std::vector<std::filesystem::path> inputs() const;
};

/// Told of results as they arrive, on the audit's thread. Either may be empty.
struct AuditWatcher {
    std::function<void(const Audit&)> paired;
    std::function<void(std::size_t index, const AuditedPair&)> judged;
};

/// As openListing(), but a Hugging Face model's folder opens as its weights alone.
[[nodiscard]] std::shared_ptr<const Listing> openCheckpoint(const std::filesystem::path& path,
                                                            const std::stop_token& stop = {});

/// Throws an Error if there is nothing to audit, and Cancelled. Trouble with one tensor is a finding.
[[nodiscard]] Audit runAudit(const std::shared_ptr<const Listing>& reference,
                             const std::shared_ptr<const Listing>& other, const AuditOptions& options = {},
                             const PassControl& control = {}, const AuditWatcher& watcher = {});

/// The audit's pairs and layouts, to hold later conversions to. Where a layout was expected, that one is kept.
[[nodiscard]] Convention conventionOf(const Audit& audit);

}  // namespace layoutscope::auditing
