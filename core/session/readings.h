#pragma once

// Ways to read an input's bytes, for the user to pick from.

#include <stop_token>

#include "core/analysis/search/transform.h"
#include "core/io/input.h"
#include "core/view/preview.h"

namespace layoutscope {

struct Reading {
    enum class Origin { Found, Fallback, Typed };

    InputDescription description;  ///< What picking it fills in.
    std::string title;             ///< "100% matched", "As expected".
    std::string layout;
    std::string facts;    ///< Its dtype, and its shape or its faults.
    std::string summary;  ///< Sentences.
    Preview preview;
    Origin origin = Origin::Found;
    double merit = 0;  ///< Higher is better.
};

using Readings = std::vector<Reading>;

inline constexpr auto kTypedTitle = "As you described it";

/// What says that the bytes which `base` reads are under `transform`. Its dtype is left out if it is the `label`.
[[nodiscard]] InputDescription describing(const Transform& transform, InputDescription base, const TensorEntry& entry,
                                          std::optional<DType> label);

/// The list to show after `earlier`, for the same input. It stays as it was if `description` was picked from it.
/// Otherwise it keeps what was found before, and what the user last typed.
[[nodiscard]] Readings afterEarlier(Readings fresh, const Readings& earlier, const InputDescription& description);

/// Ranked guesses for bare bytes, held to any dtype and shape that the description has, and after them the description
/// itself. `earlier` is as above. Throws an Error if the file cannot be read, and Cancelled.
[[nodiscard]] Readings guessesFor(const TensorEntry& entry, const InputDescription& description,
                                  const Readings& earlier = {}, const std::stop_token& stop = {});

}  // namespace layoutscope
