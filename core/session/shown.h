#pragma once

#include <memory>
#include <optional>

#include "core/session/diagnosis.h"
#include "core/session/problem.h"

namespace layoutscope {

/// A scene and what it was made from.
struct Shown {
    Settings settings;
    Sources sources;
    Input input;  ///< What the settings' own description reads: in a comparison, the other tensor.
    Scene scene;
    std::shared_ptr<const Diagnosis> diagnosis;  ///< Null unless the settings compare.

    /// Whether `other` reads the same elements from the same files.
    [[nodiscard]] bool reads(const Sources& otherSources, const Settings& other) const;
};

struct Preparation {
    std::shared_ptr<const Shown> shown;  ///< Null if the last good view should stay.
    std::optional<Problem> problem;
};

/// Whether the settings explore a layout from a shape alone.
[[nodiscard]] bool isAnyShape(const Settings& settings);

/// Whether the settings show a quantised weight beside its stored bytes, as they do until there is something to convert
/// it to. `entry` is the one that they name, or null.
[[nodiscard]] bool showsPacking(const Settings& settings, const TensorEntry* entry);

/// Reads what the settings name, and converts or compares it. If they are at fault and `last` shows another tensor, the
/// new one is shown as far as it can be (unconverted, or as stored) along with the problem. Throws only Cancelled.
[[nodiscard]] Preparation prepare(const Settings& settings, const Sources& sources,
                                  const std::shared_ptr<const Shown>& last, const PassControl& control = {});

/// Three empty panes, for while the first comparison is on its way.
[[nodiscard]] std::shared_ptr<const Shown> blankComparison(const Settings& settings, const Sources& sources);

/// What the user should know about its files and how they were read.
[[nodiscard]] std::vector<std::string> notesOf(const Shown& shown);

/// Fills in what follows from other settings: both layouts from an operator's name such as NCHW4_NCHW32, and the
/// strides from a pitch. A quantised weight's own scheme is no dtype, and is dropped.
/// `entry` is the one that they name, or null.
[[nodiscard]] Settings completed(Settings settings, const TensorEntry* entry);

/// Writes the converted tensor or, of a comparison, the other one in the reference's order and units.
void writeResult(const Shown& shown, const std::filesystem::path& path, const PassControl& control = {});

}  // namespace layoutscope
