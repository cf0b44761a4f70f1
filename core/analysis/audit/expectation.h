#pragma once

// What should have happened to each tensor.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Where an expectation comes from: the user's convention, or else the first of the others that has an answer.
enum class Basis { Convention, Description, Shapes, Siblings };

/// Why a pair is not ok, whatever its values. No convention can accept those from Unread on.
enum class Objection {
    None,
    Misnamed,
    RuleDoesNotApply,
    OrderUnknown,
    FusedOutOfOrder,
    Unread,
    LeadsNowhere,
    Unfed,
    WrongRole,
    Multiplied,
    OutOfTurn,
    RunsTooOften,
    RunsTooSeldom,
    LostReplica,
    ShardedUnlikeSiblings,
    ShardedAlongWrongAxis
};

struct Expectation {
    std::vector<Layout> layouts;  ///< Any of these is right, the usual one first. Empty if there is no telling.
    Basis basis = Basis::Shapes;
    std::string convention;  ///< The shipped one that a description led to: "hf-gguf (architecture llama)".
    Objection objection = Objection::None;
    /// Of the objection: the right name, the rule's error, the architecture, the role, the factors or the split.
    std::string subject;
    std::shared_ptr<const Computation> computation;  ///< Set if a side's values are worked out, and not stored.
    bool computesOther = false;                      ///< That side is the other, so the conversion runs backwards.
    bool backwards = false;        ///< The reference is what a converter made of the other, and may have been rounded.
    bool bothConverted = false;    ///< Two converters each worked it out, and rounded in their own ways.
    std::optional<DType> through;  ///< The other is wider, but a model of this type worked it out.
};

/// "b a -> a b, b==2" for "a b -> b a, b==2".
[[nodiscard]] std::string reversed(const std::string& pattern);

/// As in Expectation::convention.
[[nodiscard]] std::string titleOf(const Convention& convention, const std::string& architecture);

/// By the rule for the reference's name that best suits the other's name and shape; with no rule, the tensor is to be
/// unchanged. Sizes come from the other's metadata, and failing that from the reference's.
[[nodiscard]] std::vector<Expectation> expectationsUnder(const Convention& convention, const std::vector<Pair>& pairs,
                                                         const Listing& reference, const Listing& other);

/// From what a side says of itself: a recorded layout, a GGUF's architecture, or a name that a shipped convention
/// rearranges, as Keras's `kernel`. Empty where neither says anything.
[[nodiscard]] std::vector<std::optional<Expectation>> describedExpectations(const std::vector<Pair>& pairs,
                                                                            const Listing& reference,
                                                                            const Listing& other);

/// From descriptions, else from the shapes, else from the siblings. No values are read.
[[nodiscard]] std::vector<Expectation> inferExpectations(const std::vector<Pair>& pairs, const Listing& reference,
                                                         const Listing& other);

}  // namespace layoutscope::auditing
