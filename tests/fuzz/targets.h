#pragma once

// One fuzz target for each parser. Beyond not crashing, each holds what was parsed to laws, such as a round trip.

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace layoutscope::fuzz {

struct Target {
    std::string name;
    /// Throws an Error to refuse the input. Any other exception is a fault.
    std::function<void(std::string_view input)> run;
    /// Inputs that `run` accepts.
    std::function<std::vector<std::string>()> seeds;
};

/// One for each file format, and one for telling them apart.
[[nodiscard]] std::vector<Target> readerTargets();
/// The configs beside a quantised checkpoint, and the tensors that they describe.
[[nodiscard]] std::vector<Target> quantisationTargets();
/// What users type: layouts, and the shapes and other fields that describe a tensor.
[[nodiscard]] std::vector<Target> notationTargets();
/// What users store: workspaces, conventions and their own layouts.
[[nodiscard]] std::vector<Target> storedTargets();

[[nodiscard]] inline std::vector<Target> allTargets() {
    std::vector<Target> all;
    for (const auto some : {readerTargets, quantisationTargets, notationTargets, storedTargets}) {
        for (Target& target : some()) all.push_back(std::move(target));
    }
    return all;
}

inline void require(bool holds, const char* law) {
    if (!holds) throw std::logic_error(law);
}

/// Takes the first line off an input that has several parts.
inline std::string takeLine(std::string_view& input) {
    const std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
    return std::string(line);
}

}  // namespace layoutscope::fuzz
