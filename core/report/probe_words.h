#pragma once

#include "core/analysis/probe/packer_check.h"

namespace layoutscope {

/// What the packer did.
[[nodiscard]] std::string summaryOf(const PackerCheck& check);
[[nodiscard]] std::string sentenceOf(const Departure& departure);

/// How many slots depart from the intended layout, and the first. Empty if none does.
[[nodiscard]] std::string departureText(const PackerCheck& check);

/// The two shell commands that write the probes and check the outputs. With no outputs, usual names stand in.
[[nodiscard]] std::string probeCommands(const ProbeCode& code, const std::optional<Layout>& intended,
                                        const std::vector<std::filesystem::path>& outputs);

}  // namespace layoutscope
