#pragma once

// The pieces of a report that is one HTML page, with no script and nothing to fetch.

#include <string>

#include "core/io/listing.h"
#include "core/view/picture.h"
#include "core/view/plot.h"

namespace layoutscope::html {

/// A page stays under 10 MB: past these sizes, rows lose their pictures, and then are only counted.
inline constexpr std::size_t kMostIllustratedBytes = 4'000'000;
inline constexpr std::size_t kMostPairBytes = 8'000'000;
inline constexpr std::size_t kMostListBytes = 400'000;

[[nodiscard]] std::string escaped(std::string_view text);

/// The head, the verdict as a heading, and what was compared.
[[nodiscard]] std::string pageStart(std::string_view kind, const Listing& reference, const Listing& other, bool ok,
                                    std::string_view verdict);

/// Empty for an empty picture.
[[nodiscard]] std::string imageTag(const Picture& image, std::string_view title);
[[nodiscard]] std::string svgOf(const Plot& plot, int width, int height);
/// A line that counts the rows which were left out; empty for none.
[[nodiscard]] std::string restOf(std::size_t count);

}  // namespace layoutscope::html
