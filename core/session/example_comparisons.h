#pragma once

#include <span>

#include "core/session/settings.h"

namespace layoutscope {

/// Files made by formula, each with a fault to find. They are real files, so that all that works on a user's works on
/// them.
struct ExampleComparison {
    const char* title;
    /// Writes them into an existing folder, and returns the settings that show them. Throws if it cannot.
    Settings (*write)(const std::filesystem::path& folder);
};

/// One of each kind, and bare bytes to guess at.
[[nodiscard]] std::span<const ExampleComparison> exampleComparisons();

}  // namespace layoutscope
