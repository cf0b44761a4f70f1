// libFuzzer's entry points. It leaves alone the flags that start with two dashes:
//   --target=NAME   what to fuzz; without it, the names are printed
//   --seed=FOLDER   write the target's seeds there first

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <span>

#include "core/base/error.h"
#include "tests/fuzz/targets.h"

namespace {

using layoutscope::fuzz::Target;

Target chosen;

std::string flagValue(std::span<char*> arguments, std::string_view flag) {
    const auto found = std::ranges::find_if(arguments, [&](std::string_view word) { return word.starts_with(flag); });
    return found == arguments.end() ? "" : *found + flag.size();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
    const std::span<char*> arguments(*words, *count);
    const std::vector<Target> targets = layoutscope::fuzz::allTargets();
    const std::string name = flagValue(arguments, "--target=");
    const auto found = std::ranges::find(targets, name, &Target::name);
    if (found == targets.end()) {
        for (const Target& target : targets) fmt::print("{}\n", target.name);
        std::exit(name.empty() ? 0 : 2);
    }
    chosen = *found;
    if (const std::string folder = flagValue(arguments, "--seed="); !folder.empty()) {
        int number = 0;
        for (const std::string& seed : chosen.seeds()) {
            std::ofstream(fmt::format("{}/seed-{}", folder, ++number), std::ios::binary) << seed;
        }
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        chosen.run({reinterpret_cast<const char*>(data), size});
    } catch (const layoutscope::Error&) {
        return 0;
    }
    return 0;
}

// NOLINTEND(readability-identifier-naming)
