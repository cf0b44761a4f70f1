#pragma once

// From the settings of a comparison to its verdict, its readings and the two tensors to draw.

#include "core/session/pair_list.h"
#include "core/session/readings.h"
#include "core/view/scene.h"

namespace layoutscope {

/// What some settings name, once it is open.
struct Sources {
    std::shared_ptr<const Listing> listing;
    std::shared_ptr<const Listing> reference;  ///< Null unless there is a comparison.
    std::vector<std::shared_ptr<const Listing>> laterOutputs;
    std::shared_ptr<const PairRow> pair;  ///< Of two checkpoints or runs; null until they have been paired.

    /// All that is read, which no output may replace.
    [[nodiscard]] std::vector<std::filesystem::path> files() const;

    friend bool operator==(const Sources&, const Sources&) = default;
};

struct Diagnosis {
    ComparedTensors tensors;
    Outcome outcome;
    Readings readings;
    /// The one that is drawn. Unless the user has described the other tensor, their first edit starts from this.
    InputDescription shownAs;
    std::vector<std::string> notes;
    std::string betterShape;                ///< For a probe whose shape would hide a bug.
    std::optional<std::int64_t> firstSlot;  ///< Of the other tensor, where the user should look first.

    /// Set where the other tensor can be turned back into the reference.
    struct Undoing {
        Suspect suspect;
        Candidate reading;
    };
    std::optional<Undoing> undoing;
};

/// `earlier` are the readings that were shown for the same two tensors. Throws a FieldError, which may be a
/// ReferenceFieldError, another Error, or Cancelled. @pre The settings compare.
[[nodiscard]] Diagnosis diagnose(const Settings& settings, const Sources& sources, const Readings& earlier = {},
                                 const PassControl& control = {});

/// Both tensors as far as each can be read, with nothing measured. Throws only Cancelled.
[[nodiscard]] Diagnosis withoutVerdict(const Settings& settings, const Sources& sources);

/// The code that undoes what was found, or a comment that says why there is none.
[[nodiscard]] std::string fixCode(const Diagnosis& diagnosis);
/// The shell command that reaches the same verdict, and one that holds later dumps to a reading that was only found.
[[nodiscard]] std::string commandFor(const Settings& settings, const Diagnosis& diagnosis);

}  // namespace layoutscope
