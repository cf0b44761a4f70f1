#pragma once

// Reads back what somebody's packer made of the probes.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/explain/explain.h"
#include "core/analysis/probe/probe_code.h"
#include "core/io/input.h"

namespace layoutscope {

struct Departure {
    std::int64_t slot = 0;
    std::optional<Index> intended;  ///< Empty for padding, and past the end of the layout.
    std::optional<Index> found;     ///< Empty if the slot holds no element, or is past the end of the output.
    bool garbage = false;           ///< It holds neither an element nor zero.
    Layout layout;
    std::int64_t outputSlots = 0;
};

struct PackerCheck {
    /// Flat int32: for each slot the position of its element plus 1, 0 for zero, and -1 for anything else.
    Tensor found;
    std::optional<Layout> performed;   ///< Empty if no pattern describes the output.
    std::optional<Candidate> reading;  ///< The same with its faults, unless it is just as intended.
    std::int64_t lostElements = 0;     ///< Those that no slot holds.

    /// These need an intended layout.
    std::optional<Tensor> intended;  ///< As `found` should be, in the layout's device shape.
    std::int64_t departingSlots = 0;
    std::optional<Departure> firstDeparture;

    /// As intended; or, with no intended layout, a pattern that places every element.
    [[nodiscard]] bool passes() const {
        return intended ? departingSlots == 0 : performed && lostElements == 0 && reading->isComplete();
    }
};

/// `outputs` has one array for each probe, in order, of any dtype that holds the values. Padding must be zero.
/// Throws an Error if their number or their lengths do not agree.
[[nodiscard]] PackerCheck checkPacker(const ProbeCode& code, const std::vector<StoredArray>& outputs,
                                      const std::optional<Layout>& intended, const PassControl& control = {});

/// The stored elements of one output. The description's layout does not count.
[[nodiscard]] StoredArray readPackerOutput(const Listing& listing, InputDescription description, DType dtype);

/// The same for files with one tensor each. Bare bytes are taken as the probes' dtype.
[[nodiscard]] std::vector<StoredArray> readPackerOutputs(const std::vector<std::filesystem::path>& paths, DType dtype);

}  // namespace layoutscope
