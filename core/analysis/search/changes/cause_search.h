#pragma once

#include <memory>

#include "core/analysis/search/layout_search.h"

namespace layoutscope::search {

/// Looks for changes that account for what a layout and a straight line do not. Each step does nothing once one has.
class CauseSearch {
public:
    /// `plain` is the search without changes, and the one to beat. Both must outlive this.
    CauseSearch(const SearchInput& input, const LayoutSearch& plain) : m_input(input), m_plain(plain) {}

    /// Changes of the values, under the plain search's best mapping and under any of these layouts that keep them in
    /// order.
    void tryValues(const std::vector<std::string>& layouts);
    /// The same under one mapping, in each dtype of its width.
    void tryValuesUnder(const Transform& placement);
    /// Moved runs and wrong strides.
    void tryPlaces();
    void tryPictures();
    /// Both of the first two again, under layouts with no name that show only once the values have been guessed.
    void tryGuesses();

    /// Whether one of the two searches accounts for every element, and noise does not hide some other cause.
    [[nodiscard]] bool isSettled() const;
    /// The search under the best changes; null if none does better than the plain one.
    [[nodiscard]] LayoutSearch* best() const;

private:
    struct Found {
        explicit Found(SearchInput changed) : input(std::move(changed)) {}

        SearchInput input;
        LayoutSearch search{input};
        double cost = 0;  ///< Of the lead.
    };

    void tryUnder(const SearchInput& input, const std::vector<Transform>& placements);
    void tryMoves(const Changes& guess, const SearchInput& guessed, const LayoutSearch& search);
    [[nodiscard]] bool isComplete() const;

    const SearchInput& m_input;
    const LayoutSearch& m_plain;
    std::unique_ptr<Found> m_best;
};

}  // namespace layoutscope::search
