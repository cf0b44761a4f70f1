#pragma once

// Sound files of every format, from which the fuzzer starts.

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/sample_files.h"

namespace layoutscope::fuzz {

struct Seed {
    std::string_view format;
    std::string bytes;
    std::string fileName = "sample";
};

/// The binary files of frameworks.
[[nodiscard]] std::vector<Seed> checkpointSeeds();
/// Writes the files that those seeds name.
void writeCheckpointCompanions(const ScratchFolder& folder);

}  // namespace layoutscope::fuzz
