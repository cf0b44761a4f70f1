#pragma once

// A folder may hold a model in several files that each describe themselves: an encoder and its decoders, or a language
// model and its projector, perhaps in several types. Each is audited as if it had been named.

#include "core/analysis/audit/audit.h"

namespace layoutscope::auditing {

/// One side of an audit, or a file in it.
struct ModelFile {
    std::shared_ptr<const Listing> listing;
    std::shared_ptr<const Listing> whole;  ///< What the user named.
    std::string path;                      ///< What the folder puts before the names of its tensors: "model.onnx/".
};

/// The reference and the other of each audit to run. Between two such folders, each file needs a counterpart, or else
/// they are audited whole.
[[nodiscard]] std::vector<std::array<ModelFile, 2>> filesToAudit(const std::shared_ptr<const Listing>& reference,
                                                                 const std::shared_ptr<const Listing>& other,
                                                                 const std::stop_token& stop);

/// With the names of the folders' tensors changed to those that they have in these files.
[[nodiscard]] AuditOptions optionsFor(const std::array<ModelFile, 2>& files, AuditOptions options);

/// An encoder's graph takes the other side's head for a copy of its embedding. That pair goes if a decoder has the
/// head.
void untieHeadsHeldElsewhere(std::vector<Audit>& audits, const std::vector<std::array<ModelFile, 2>>& files);

/// The audits of those files as one, with all their pairs in order. A tensor is lost if no file has it, or if a file
/// lacks it that holds its part of the model.
[[nodiscard]] Audit joined(std::vector<Audit> audits, const std::vector<std::array<ModelFile, 2>>& files);

}  // namespace layoutscope::auditing
