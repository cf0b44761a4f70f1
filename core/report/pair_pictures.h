#pragma once

// What is drawn of a list of pairs, be it an audit's or a trace's.

#include <array>

#include "core/analysis/measure/locations.h"
#include "core/values/values.h"
#include "core/view/picture.h"
#include "core/view/plot.h"

namespace layoutscope {

inline constexpr std::array<std::string_view, 3> kThumbnailTitles{"reference", "other", "wrong values"};

/// The first two are samples on one colour scale. The third marks each cell in which any element is wrong, and is empty
/// if `mismatches` is null.
[[nodiscard]] std::array<Picture, 3> thumbnailsOf(const Values& reference, const Values& other,
                                                  const Locations* mismatches);

/// From 0 to `last`, with ticks at powers of two.
[[nodiscard]] Plot::Axis countingAxis(std::string title, std::int64_t last);
/// Relative errors, on a log scale.
[[nodiscard]] Plot::Axis errorAxis();
/// To a plot with that axis. An error that has no figure lies in a row of its own above the scale.
void addError(Plot& plot, std::int64_t place, std::optional<double> error, Plot::Mark mark, std::size_t pair);

}  // namespace layoutscope
