#pragma once

// Ranks readings of bytes that have no reference. These are guesses: nothing here can be checked.

#include <optional>
#include <string>
#include <vector>

#include "core/analysis/explain/explain.h"

namespace layoutscope {

struct Guess {
    Tensor tensor;  ///< The bytes under this reading: its dtype, shape, layout and byte order.
    std::int64_t byteOffset = 0;
    double score = 0;    ///< From 0 to 1: about the share of the bits that the reading makes predictable.
    std::string reason;  ///< What speaks for and against it.
};

/// The best few readings of the suspect, best first, from a sample of bounded size. Each accounts for every byte. A
/// labelled suspect keeps its dtype. With no `shape` that is guessed too, and is flat if no rows show. Throws an Error
/// if the suspect is empty or nothing fits the `shape`, and Cancelled when asked to stop.
[[nodiscard]] std::vector<Guess> guessReadings(const Suspect& suspect, const std::optional<Shape>& shape,
                                               const std::stop_token& stop = {});

}  // namespace layoutscope
