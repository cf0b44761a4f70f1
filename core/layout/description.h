#pragma once

// A layout in words, for the inspector and the command line.

#include <cstdint>
#include <string>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

struct DeviceAxis {
    std::string name;  ///< "c0", or "(c1 h w)" for a merged axis.
    std::int64_t extent = 1;
    std::vector<int> logicalAxes;  ///< Those it is made from, outermost first; none for an added axis.
    /// Of a quantised weight: so many neighbours share a scale, and then an outer scale.
    std::vector<std::int64_t> blocks;
};

/// One distinct name for each logical axis: the layout's own where it has them, else n c (d) h w by rank.
[[nodiscard]] std::vector<std::string> logicalAxisNames(const Layout& layout);
[[nodiscard]] std::vector<DeviceAxis> deviceAxes(const Layout& layout);

/// Each cause of padding, such as "c: 20 padded to 32".
[[nodiscard]] std::vector<std::string> paddingNotes(const Layout& layout);

/// Why a slot is padding or a copy, naming the axis. Empty for an element's own slot.
[[nodiscard]] std::string slotNote(const Layout& layout, std::int64_t slot);

/// The arithmetic from an element to its slot, a step to a line:
/// "c1 = 17 / 16 = 1", "c0 = 17 % 16 = 1", "((1·4 + 2)·6 + 3)·16 + 1 = 625".
[[nodiscard]] std::vector<std::string> formulaFor(const Layout& layout, const Index& index);

}  // namespace layoutscope
