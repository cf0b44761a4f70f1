#pragma once

#include "core/analysis/search/changes/change.h"
#include "core/analysis/search/screen.h"

namespace layoutscope::search {

/// The mappings that link one reference, changed or not, with the suspect. It keeps those that it has measured, ranked.
class LayoutSearch {
public:
    static constexpr double kPlainlyMatched = 0.9999;

    /// `input` must outlive it.
    explicit LayoutSearch(const SearchInput& input) : m_input(input) {}

    /// The options' layouts, the claimed one, and then all that are known.
    [[nodiscard]] std::vector<std::string> layouts() const;
    void screenKnown(const std::vector<std::string>& layouts);
    /// Finds a layout from the order of the values, unless a known one fits. It may fit only after some change.
    std::optional<Transform> recoverByOrder();
    /// Finds layouts from the values alone, unless a known one fits cleanly.
    void recover();
    void screenAndRecover();
    /// Measures the best few on every element, while the progress goes from one share to the other.
    void check(const std::vector<Proposal>& proposals, double from = 0, double to = 0);

    /// Null if nothing fits.
    [[nodiscard]] const Candidate* best() const { return m_checked.empty() ? nullptr : &m_checked.front().candidate; }
    /// What recover() found of runs that no pattern can say.
    [[nodiscard]] const std::optional<MovedRuns>& movedRuns() const { return m_movedRuns; }
    [[nodiscard]] Explanation conclude();
    /// Whether the tensor is large, and the best candidate lacks only what lies past the end of the suspect.
    [[nodiscard]] bool onlyEndsEarly() const;
    /// Whether the tensor is large, and the best candidate fits all but a few of its values.
    [[nodiscard]] bool isPlainlyRight(double leastMatched = kPlainlyMatched) const {
        return !m_checked.empty() && m_checked.front().isPlainlyRight(leastMatched);
    }

private:
    struct Checked {
        /// Whether no other mapping could do better.
        [[nodiscard]] bool isClean() const;
        /// Whether a large tensor has so few wrong values that a mapping which fits the sample less is not worth a
        /// pass.
        [[nodiscard]] bool isPlainlyRight(double leastMatched = kPlainlyMatched) const;

        Proposal proposal;
        Candidate candidate;
        Merit merit;  ///< On every element.
    };

    [[nodiscard]] PassControl within(double from, double to);
    void rank();
    void checkSymmetries();
    [[nodiscard]] std::size_t tiedCount() const;
    [[nodiscard]] Verdict verdict() const;

    const SearchInput& m_input;
    std::vector<Checked> m_checked;
    std::optional<MovedRuns> m_movedRuns;
    double m_progress = 0;
};

}  // namespace layoutscope::search
