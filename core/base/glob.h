#pragma once

#include <fnmatch.h>

#include <string>

namespace layoutscope {

/// A name matches itself, whatever signs it has.
[[nodiscard]] inline bool matchesGlob(const std::string& glob, const std::string& name) {
    return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

}  // namespace layoutscope
