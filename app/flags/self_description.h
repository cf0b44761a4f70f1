#pragma once

namespace CLI {
class App;
}

namespace layoutscope {

void addVersionFlag(CLI::App& app);

/// Answers `--man-page`, which the build asks, and `--complete WORD...`, which shells ask, on stdout.
/// Returns false, and does nothing, unless one of them is the first argument.
[[nodiscard]] bool describeSelfIfAsked(const CLI::App& app, int argc, char** argv);

}  // namespace layoutscope
