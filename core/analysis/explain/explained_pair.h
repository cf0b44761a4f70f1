#pragma once

// From open files to readings that can be looked at.

#include <memory>
#include <optional>

#include "core/analysis/explain/suspect.h"

namespace layoutscope {

/// One tensor of an open file, as the user describes it.
struct DescribedTensor {
    std::shared_ptr<const Listing> listing;  ///< Null for none.
    InputDescription description;

    /// The file's name, and the tensor's if the file holds several.
    [[nodiscard]] std::string title() const;

    friend bool operator==(const DescribedTensor&, const DescribedTensor&) = default;
};

struct DescribedPair {
    DescribedTensor reference;
    DescribedTensor suspect;

    friend bool operator==(const DescribedPair&, const DescribedPair&) = default;
};

/// Of two tensors, the reference is the one that is not bare bytes, or is named like one, or else came first.
[[nodiscard]] DescribedPair assignRoles(const DescribedTensor& earlier, const DescribedTensor& later);

struct ExplainedPair {
    Tensor reference;
    Suspect suspect;
    Explanation explanation;
    /// The candidates or the nearest reading, and then the suspect taken at its word, unless that is one of them.
    std::vector<Candidate> readings;
    std::vector<std::string> notes;
};

/// Throws an Error that names the tensor at fault, or Cancelled.
[[nodiscard]] ExplainedPair explainFiles(const DescribedPair& pair, const PassControl& control = {});

}  // namespace layoutscope
