#pragma once

// The pairs of two checkpoints or two runs, as the window lists them while their verdicts arrive.

#include <memory>

#include "core/report/audit_words.h"
#include "core/session/settings.h"
#include "core/view/plot.h"

namespace layoutscope::tracing {
struct Trace;
struct TracedPair;
}  // namespace layoutscope::tracing

namespace layoutscope {

using auditing::Severity;

/// A verdict in words.
struct Outcome {
    std::optional<Severity> severity;  ///< Empty while nothing is concluded.
    std::string word;                  ///< "Match", "Fails".
    std::string account;               ///< One sentence.
    std::string details;
};

struct PairRow {
    auditing::AuditedPair pair;  ///< A tensor with no partner has a null entry on the other side.
    Outcome outcome;
    std::string title;
    std::string error;                                ///< "0.54%"; empty if there is no figure.
    std::shared_ptr<const auditing::Audit> listings;  ///< Has only the two that the pair points into.
    double relativeError = 0;
    std::shared_ptr<const tracing::Trace> trace;  ///< Of two runs, as is the next. `pair` then has only its entries.
    const tracing::TracedPair* traced = nullptr;  ///< Null for a layer with no partner.

    /// Empty for the side that has none.
    [[nodiscard]] std::string referenceName() const;
    [[nodiscard]] std::string otherName() const;
};

/// "q_proj.weight → attn_q.weight", or the one name if that is all.
[[nodiscard]] std::string titleOf(const PairRow& row);

enum class PairOrder { AsInTheReference, FailuresFirst, LargestErrorFirst };

/// How an audit or a trace stood at one moment. Immutable, and laid out so that a hundred thousand rows filter within a
/// frame.
class PairList {
public:
    using Rows = std::vector<std::shared_ptr<const PairRow>>;

    /// Until it is `finished`, `audit` needs only its listings.
    /// @pre There are rows.
    PairList(Rows rows, Plot errors, std::shared_ptr<const auditing::Audit> audit, bool finished);
    explicit PairList(std::shared_ptr<const tracing::Trace> trace);

    /// The pairs in the reference's order, and then the tensors that have no partner.
    [[nodiscard]] const Rows& rows() const { return m_rows; }
    /// Its title for a narrow list, without the scopes that most rows start with: "…3.mlp.up_proj.weight".
    [[nodiscard]] std::string labelOf(int row) const;
    /// Those whose names or outcome contain `filter`, in any letter case.
    [[nodiscard]] std::vector<int> select(std::string_view filter, PairOrder order) const;
    /// `likely` is tried first.
    [[nodiscard]] std::optional<int> find(const std::string& reference, const std::string& other, int likely) const;
    /// The next that failed, going round the end. `after` is -1 to start at the first.
    [[nodiscard]] std::optional<int> nextFailure(int after) const;
    /// One that the verdict speaks of, or else the first that failed, or else the first.
    [[nodiscard]] int mostUrgent() const;

    [[nodiscard]] const Outcome& outcome() const { return m_outcome; }
    [[nodiscard]] const Plot& errors() const { return m_errors; }
    [[nodiscard]] bool isFinished() const { return m_finished; }
    /// One of these two is set, and there are findings, once every pair has been checked.
    [[nodiscard]] std::shared_ptr<const auditing::Audit> finished() const { return m_finished ? m_audit : nullptr; }
    [[nodiscard]] const std::shared_ptr<const tracing::Trace>& trace() const { return m_trace; }
    [[nodiscard]] const std::vector<auditing::Finding>& findings() const { return m_findings; }

private:
    /// Prepares the rows for searching and sorting.
    void index();

    Rows m_rows;
    Plot m_errors;
    std::shared_ptr<const auditing::Audit> m_audit;
    std::shared_ptr<const tracing::Trace> m_trace;
    bool m_finished;
    std::vector<auditing::Finding> m_findings;
    Outcome m_outcome;
    std::string m_usualPrefix;
    std::string m_searched;           ///< Every row's text in lower case, each ending in a line feed.
    std::vector<std::size_t> m_ends;  ///< Of each row in that.
    std::vector<bool> m_failed;
    std::vector<int> m_failuresFirst;  ///< These two are orders of the rows.
    std::vector<int> m_largestFirst;
};

/// The HTML report. @pre The list is finished.
[[nodiscard]] std::string pageOf(const PairList& list);

/// Traces two runs. Or audits two checkpoints, and calls `arrived` with the list so far every now and then. Throws what
/// runTrace() and runAudit() throw.
[[nodiscard]] std::shared_ptr<const PairList> listPairs(
    const std::shared_ptr<const Listing>& reference, const std::shared_ptr<const Listing>& other,
    const ComparisonSettings& settings, const PassControl& control = {},
    const std::function<void(std::shared_ptr<const PairList>)>& arrived = {});

}  // namespace layoutscope
