#pragma once

// Turns the results for hundreds of tensors into a few sentences.

#include "core/analysis/audit/audit.h"

namespace layoutscope::auditing {

/// Background is no judgement: it says what was expected, or how it was measured.
enum class Severity { Failure, Notice, Fine, Background };

/// "fail", "note" or "ok".
[[nodiscard]] std::string_view nameOf(Severity severity);
[[nodiscard]] std::string_view nameOf(PairedBy how);
[[nodiscard]] std::string_view nameOf(Basis basis);

/// "folded with a BatchNorm"; empty if both sides are as stored.
[[nodiscard]] std::string computedWords(const AuditedPair& pair);
/// That, and how the tensor is shared out: "tied", "split across ranks". Usually empty.
[[nodiscard]] std::string doneWords(const AuditedPair& pair);

/// These need a pair that has been checked.
[[nodiscard]] Severity severityOf(const AuditedPair& pair);
/// What happened, in words that like tensors share.
[[nodiscard]] std::string headlineOf(const AuditedPair& pair);
/// The headline, and then what is particular to this one.
[[nodiscard]] std::string summaryOf(const AuditedPair& pair);
/// How it differs from its siblings in other layers; usually empty.
[[nodiscard]] std::string oddityOf(const AuditedPair& pair);
/// "0.54%", or "exact".
[[nodiscard]] std::string errorText(const PairResult& result);

/// "14 of 16 pairs ok".
[[nodiscard]] std::string summaryOf(const Audit& audit);

/// What several tensors have in common.
struct Finding {
    Severity kind = Severity::Fine;
    std::string text;  ///< "22 k_proj tensors permuted for 8 heads, expected 4".
    std::vector<std::size_t> pairs;
};

/// What was expected and why, a line for each source.
[[nodiscard]] std::vector<std::string> expectationsOf(const Audit& audit);

/// Failures first. @pre All pairs have been checked.
[[nodiscard]] std::vector<Finding> findingsOf(const Audit& audit);

}  // namespace layoutscope::auditing
