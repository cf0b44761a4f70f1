#pragma once

// What each kind of comparison does with a reading, once it has one.

#include "core/session/diagnosis.h"
#include "core/values/values.h"

namespace layoutscope {

[[nodiscard]] ComparedTensor comparedTensorOf(const Values& values);

/// Measures every element under the transform. Noise counts as error, whatever the tolerance says of it.
[[nodiscard]] ComparedTensors measuredUnder(const Values& reference, const Transform& transform, const Values& other,
                                            Tolerance tolerance, const PassControl& control);

/// Its entry in the list, with no summary.
[[nodiscard]] Reading readingOf(std::string title, const Transform& transform, const Values& other,
                                InputDescription description);

/// The kinds. Each throws what diagnose() throws.
[[nodiscard]] Diagnosis diagnoseTensors(const Settings& settings, const Sources& sources, const PassControl& control);
[[nodiscard]] Diagnosis diagnoseAuditedPair(const Settings& settings, const Sources& sources,
                                            const PassControl& control);
[[nodiscard]] Diagnosis diagnoseTracedPair(const Settings& settings, const Sources& sources,
                                           const PassControl& control);
[[nodiscard]] Diagnosis diagnoseProbe(const Settings& settings, const Sources& sources, const PassControl& control);

}  // namespace layoutscope
