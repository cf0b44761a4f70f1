#pragma once

// The scale and zero point that make values of a dump's bare integers.

#include <map>

#include "core/analysis/trace/run.h"
#include "core/tensor/cast.h"

namespace layoutscope::tracing {

/// code = value·scale + bias, as a sample shows it.
struct CodeFit {
    Rescale rescale;
    bool isSure = false;  ///< The codes follow the values closely. Otherwise only their spreads were made equal.
    double valueMean = 0;
    double codeMean = 0;
};

/// Empty unless one side holds floats and the other codes. @pre Both have one shape.
[[nodiscard]] std::optional<CodeFit> fitCodes(const Values& reference, const Values& other);

/// What a run's own JSON says of its dumps, by their names. Throws if it is no JSON object.
[[nodiscard]] std::map<std::string, Rescale> scalesRecordedIn(std::string_view json);

/// A fit would excuse a wrong layer its scale and its zero point. So they are taken from the run's own record, in a
/// JSON file among its dumps, if the sure fits bear that out; and else the zero point from the sure fits, if they
/// agree. `fits` and the result have an entry for each of the run's layers.
[[nodiscard]] std::vector<Rescale> settleCodeScales(const Run& run, const std::vector<std::optional<CodeFit>>& fits);

}  // namespace layoutscope::tracing
