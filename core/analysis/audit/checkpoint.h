#pragma once

// Converters compute some tensors from others. The audit does the same to its copy of a listing, and then holds the
// two sides to be copies as ever.

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "core/analysis/audit/piece.h"
#include "core/io/wiring.h"
#include "core/values/formula.h"

namespace layoutscope::auditing {

/// How a tensor was worked out.
struct Computation {
    enum class Kind {
        Declared,
        Merged,
        Folded,
        Rescaled,
        LookedUp,
        Gates,
        FromConfig,
        Separated,
        AfterNorm,
        AttentionScale,
        Projected,
        Evaluated,
        Chained,
        Joined,
        Summed,
        PassedOn,
        Strength,
        Unapplied,
        Unblocked,
        Cut,
        Repeated,
        Ramped,
        Normalised
    };
    struct Step {
        Kind kind = Kind::Declared;
        std::string formula;
    };

    std::vector<Step> steps;          ///< In their order. Empty if it was only given another shape.
    TensorEntry original;             ///< As stored.
    std::vector<std::string> inputs;  ///< Its checkpoint's other tensors that went into it.

    [[nodiscard]] bool has(Kind kind) const;
};

/// One side of an audit. Any change may move the listing's entries, except allowArithmetic().
class Checkpoint {
public:
    using Operands = std::map<std::string, TensorEntry>;

    explicit Checkpoint(std::shared_ptr<const Listing> listing) : m_listing(std::move(listing)) {}

    [[nodiscard]] const std::shared_ptr<const Listing>& listing() const { return m_listing; }
    /// Null if there is none.
    [[nodiscard]] const TensorEntry* find(const std::string& name) const;
    /// The bias of this weight's layer, by their names or by what was folded. Null if there is none.
    [[nodiscard]] const TensorEntry* biasBeside(const std::string& weight) const;
    /// Whether an operator reads any of its tensors.
    [[nodiscard]] bool isGraph() const;

    /// Null unless it is one graph.
    [[nodiscard]] std::shared_ptr<const Wiring> wiring() const;
    /// Their names, by their values in that graph.
    [[nodiscard]] std::map<std::int64_t, std::string> constantsOf(const Wiring& graph) const;

    /// Replaces a tensor, which is `x` in the formula. `inputs` are the operands that belong to this checkpoint.
    void compute(const std::string& name, Computation::Kind kind, const Formula& formula, Operands operands,
                 const std::vector<std::string>& inputs, std::optional<Shape> shape = {});
    /// Null if the tensor is as stored.
    [[nodiscard]] std::shared_ptr<const Computation> computationOf(const std::string& name) const;
    /// The names of all that went into computed tensors.
    [[nodiscard]] std::set<std::string> inputs() const;
    /// Lets a computed tensor be off by what arithmetic leaves in its inputs' dtype, or in its partner's.
    void allowArithmetic(const std::string& name, const Piece& partner);

    /// The same for one whose operands were only estimated.
    void allowRelativeError(const std::string& name, double share) {
        edit().tensors[m_places.at(name)].printed.relative = share;
    }
    /// Says that a computed tensor is a sum of terms of about this size, which its formula does not show.
    void noteCancelling(const std::string& name, double size);
    /// Gives the tensors their uses in another graph, as recordUses() does. `constants` says which of its values they
    /// are. Those that it does not read keep only their role.
    void rewire(std::span<const Wiring::Operator> operators, const std::map<std::int64_t, std::string>& constants);

    void add(TensorEntry entry);
    /// Reads a tensor as if its file recorded this layout, which only reorders the first axis. An empty one undoes
    /// that, and moves no entry.
    void recordRowOrder(const std::string& name, const std::string& layout);
    /// Makes the listing its own copy, so that putBeforeNames() moves no entry.
    void takeCopy() { edit(); }
    /// Puts a folder's path before the names in the listing. Those that it is asked for stay as they were.
    void putBeforeNames(const std::string& path);
    /// Records a file that the checkpoint turns out to depend on.
    void addFile(const std::filesystem::path& path);

    std::set<std::string> usedUp;  ///< Inputs that have no partner of their own, whatever their names.
    std::map<std::string, std::string> foldedBiases;  ///< By the weight's name.
    std::map<std::string, double> foldedScales;       ///< The part of an attention's scale that went into each weight.
    std::map<std::string, std::string> partners;  ///< The names of the constants that computed tensors were found as.

private:
    struct Computed {
        std::shared_ptr<const Computation> computation;
        DType arithmetic = DType::Float32;
        std::function<double()> largestCancelled;
    };

    Listing& edit();

    std::shared_ptr<const Listing> m_listing;
    std::shared_ptr<Listing> m_copy;  ///< The same, once it has been changed.
    mutable std::unordered_map<std::string, std::size_t> m_places;
    std::map<std::string, Computed> m_computed;
};

/// Adds a copy of a table of tokens, for a converter to change while the table stays. Returns its name.
std::string addHeadTiedTo(Checkpoint& side, TensorEntry table);

[[nodiscard]] bool hasQuantisedWeights(const Listing& listing);

/// A nameless tensor of these numbers, as an operand. With no shape it is a vector.
[[nodiscard]] TensorEntry entryOf(const std::vector<float>& numbers, const Shape& shape = {});
/// A matrix @ this holds the mean of each row.
[[nodiscard]] TensorEntry averagingColumn(std::int64_t width);
/// A nameless tensor that is worked out when it is opened.
[[nodiscard]] TensorEntry formulaEntry(const Formula& formula, const Checkpoint::Operands& operands,
                                       const Shape& shape);
/// The formula's result, with the shape of `x`. Throws if an operand cannot be read.
[[nodiscard]] Values valuesOf(const Formula& formula, const Checkpoint::Operands& operands);

}  // namespace layoutscope::auditing
