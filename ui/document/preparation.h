#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/io/input.h"
#include "core/session/settings.h"
#include "core/view/scene.h"
#include "ui/document/problem.h"

namespace layoutscope {

/// A scene and what it was made from.
struct Shown {
    Settings settings;
    std::shared_ptr<const Listing> listing;
    Input input;
    Scene scene;

    /// Whether `other` reads the same elements from the same listing.
    [[nodiscard]] bool reads(const std::shared_ptr<const Listing>& otherListing, const InputDescription& other) const {
        return listing == otherListing && settings.input == other;
    }
};

struct Preparation {
    std::shared_ptr<const Shown> shown;  ///< Null if the last good view should stay.
    std::optional<Problem> problem;
};

/// Whether the settings explore a layout from a shape alone.
[[nodiscard]] bool isAnyShape(const Settings& settings);

/// Reads and converts what the settings name. If they are at fault and `last` shows another tensor, the new one is
/// shown as far as it can be (unconverted, or as stored) along with the problem. Throws only Cancelled.
[[nodiscard]] Preparation prepare(const Settings& settings, const std::shared_ptr<const Listing>& listing,
                                  const std::shared_ptr<const Shown>& last, const std::stop_token& stop);

}  // namespace layoutscope
