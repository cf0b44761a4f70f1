#pragma once

// The steps that cause_search.cpp runs. Each has the source file that its heading names. They propose from samples;
// the pass over all elements judges.

#include <span>

#include "core/analysis/search/search_input.h"

namespace layoutscope::search {

// placements.cpp finds where the values went without knowing what they became. A placement is a Transform of which only
// the layout and the reading count.

/// The suspect's value for each position of the reference; NaN past its end.
class PlacedValues {
public:
    PlacedValues(const SearchInput& input, const Transform& placement);
    [[nodiscard]] double operator[](std::int64_t position) const;

private:
    Layout m_layout;
    SlotValues m_slots;
    bool m_isPlain;
};

/// Those of the layouts and readings under which values keep their order, overall or along some axis. Best first.
[[nodiscard]] std::vector<Transform> orderlyPlacements(const SearchInput& input,
                                                       const std::vector<std::string>& layouts);

// points.cpp says how well a line links some values.

struct DataPoint {
    double x = 0;
    double y = 0;
};

struct LineSums {
    /// Passes over what is not finite, and a y of zero that may never have been written.
    void add(double x, double y);
    [[nodiscard]] Rescale line() const;
    /// From -1 to 1; 0 if either does not vary.
    [[nodiscard]] double correlation() const;
    /// These three are sums of squares: of x and y about their means, and of what the line leaves.
    [[nodiscard]] double xSquares() const { return count > 0 ? xx - sumX * sumX / count : 0; }
    [[nodiscard]] double ySquares() const { return count > 0 ? yy - sumY * sumY / count : 0; }
    [[nodiscard]] double errorOf(const Rescale& line) const;

    double count = 0;
    double sumX = 0;
    double sumY = 0;
    double xx = 0;
    double xy = 0;
    double yy = 0;
};

/// The RMS error that a line for each group leaves, as a share of y's spread within them: 0 to 1.
[[nodiscard]] double misfitOf(std::span<const LineSums> groups);
[[nodiscard]] double misfitOf(std::span<const DataPoint> points);
/// The misfit that rounding the ys to `dtype` leaves. To do better is to fit that rounding.
[[nodiscard]] double roundingMisfitOf(std::span<const DataPoint> points, DType dtype);
/// The sample of the reference, beside the suspect's values.
[[nodiscard]] std::vector<DataPoint> pointsUnder(const SearchInput& input, const Transform& placement);
/// With the usual result of changes that ignore positions in place of each x.
[[nodiscard]] std::vector<DataPoint> pointsAfter(const Changes& changes, std::vector<DataPoint> points);
/// The number with the fewest digits that lies within `error` of `value`.
[[nodiscard]] double roundest(double value, double error);

// value_leads.cpp and group_leads.cpp fit changes of the values.

/// Freedoms, in doublings of a lead's cost. A number to fit is a little worse than none.
inline constexpr double kNamedFreedom = 1;
inline constexpr double kFittedFreedom = 1.5;
inline constexpr double kCurveFreedom = 3;
/// Below this, misfits are the rounding of sums.
inline constexpr double kLeastMisfit = 2e-6;

struct Lead {
    /// Lower is better: each freedom must halve the misfit.
    [[nodiscard]] double cost() const;

    double misfit = 0;
    double freedom = 0;
    std::function<Changes()> make;  ///< May take a pass over all elements.
    int flaws = 0;                  ///< Of its placement. Each is half a freedom.
};

/// One function for all elements. Only those that cost less than a straight line are returned.
[[nodiscard]] std::vector<Lead> valueLeads(const SearchInput& input, const Transform& placement);
/// The functions that have no numbers to fit, applied and left out.
[[nodiscard]] std::vector<Function> fixedFunctions(DType referenceDType);
/// The clamps and the curve that come closest to the points, whether they fit or not.
[[nodiscard]] std::vector<Change> fittedShapes(std::vector<DataPoint> points, DType referenceDType);
/// Scales for each index or block, alone or after a function, and softmax. `input` must outlive them.
[[nodiscard]] std::vector<Lead> groupLeads(const SearchInput& input, const Transform& placement);
[[nodiscard]] Softmax softmaxAlong(const SearchInput& input, std::size_t axis);

// value_guesses.cpp needs no placement, so that one with no name can be recovered afterwards.

/// Changes that would give the reference about the suspect's distribution, if it has not that already. Likeliest first.
[[nodiscard]] std::vector<Changes> valueGuesses(const SearchInput& input);

// moved_places.cpp looks for the reference's values elsewhere in a suspect that has its layout.

/// Each with the placement that follows it.
struct Moved {
    Change change;
    std::vector<Transform> placements;
};

[[nodiscard]] std::vector<Moved> movedPlaces(const SearchInput& input);
/// The same for a candidate that leaves few values wrong. Those can only have moved among themselves.
[[nodiscard]] std::vector<Moved> movedAmong(const SearchInput& input, const Candidate& nearlyRight);

// colour_search.cpp and resize_search.cpp find nothing unless the reference is shaped like a picture.

[[nodiscard]] std::optional<Moved> recolouredPicture(const SearchInput& input);
[[nodiscard]] std::optional<Moved> resizedPicture(const SearchInput& input);

}  // namespace layoutscope::search
