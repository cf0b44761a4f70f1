#pragma once

// Index arithmetic on symbols. Coordinates are kept as sums of loop counters for as long as that is possible; what
// cannot be (a list, an XOR, a division that fits no loop) becomes a derived variable, which later turns into a table.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/layout/stage.h"

namespace layoutscope::planner {

/// constant + Σ coefficient·variable.
struct Sum {
    struct Term {
        int variable;
        std::int64_t coefficient;  ///< Never zero.
    };

    std::int64_t constant = 0;
    std::vector<Term> terms;

    Sum& add(const Sum& other, std::int64_t factor = 1);
    Sum& add(int variable, std::int64_t coefficient);
    [[nodiscard]] std::int64_t coefficientOf(int variable) const;
    [[nodiscard]] std::int64_t evaluate(const std::vector<std::int64_t>& values) const;
};

/// A bit for each loop. Extents are at least 2 and sizes at most 2^56, so 64 bits are enough.
using LoopSet = std::uint64_t;

/// Both ends are included.
struct Interval {
    std::int64_t least = 0;
    std::int64_t most = 0;
};

/// A change to the loops that would keep a coordinate linear.
struct Reshape {
    enum class Kind {
        Refine,  ///< Make two loops of one; the inner has extent `at`.
        Cut,     ///< Plan [0, at) and [at, extent) separately.
    };

    Kind kind;
    int loop;
    std::int64_t at;
};

/// The first variables are the counters of the loops. Once reshape() is set, results are meaningless.
class Algebra {
public:
    explicit Algebra(const Shape& loopExtents);

    /// Cuts multiply the nests, so the caller rations them. Without them, divisions become tables.
    void allowCuts(bool allowed) { m_mayCut = allowed; }
    /// A reflected or replicated border along one of these loops becomes a table, not a cut.
    void keepBordersOf(LoopSet loops) { m_keptBorders = loops; }
    [[nodiscard]] const std::optional<Reshape>& reshape() const { return m_reshape; }

    /// Quotient and remainder, rounding down.
    [[nodiscard]] std::pair<Sum, Sum> divide(const Sum& value, std::int64_t divisor);
    /// @pre `list` outlives this object, and its entries are from 0 to `most`.
    [[nodiscard]] Sum lookUp(const std::vector<std::int64_t>& list, std::int64_t most, const Sum& position);
    [[nodiscard]] Sum exclusiveOr(const Sum& value, const Sum& key, std::int64_t extent);
    /// repeatedPosition(), on symbols.
    [[nodiscard]] Sum repeat(Border::Mode mode, const Sum& position, std::int64_t extent);

    /// Undoes divisions whose quotient and remainder have been put back together.
    [[nodiscard]] Sum simplify(Sum value) const;
    [[nodiscard]] Interval rangeOf(const Sum& value) const;
    [[nodiscard]] LoopSet loopsOf(const Sum& value) const;
    [[nodiscard]] bool isLoop(int variable) const { return m_variables[variable].operation == Operation::Counter; }

    [[nodiscard]] std::size_t variableCount() const { return m_variables.size(); }
    /// Given the counters of `loops` in `values`, fills in every variable that depends on those alone.
    void evaluate(LoopSet loops, std::vector<std::int64_t>& values) const;

private:
    enum class Operation { Counter, Quotient, Remainder, LookUp, ExclusiveOr, Reflect, Replicate };

    struct Variable {
        Operation operation = Operation::Counter;
        Interval range;  ///< At points that are not padding.
        Sum operand;
        Sum key;
        std::int64_t parameter = 0;  ///< The divisor or the extent.
        const std::vector<std::int64_t>* list = nullptr;
        LoopSet loops = 0;
    };

    [[nodiscard]] static std::int64_t compute(const Variable& variable, const std::vector<std::int64_t>& values);
    [[nodiscard]] Sum define(Variable variable);
    [[nodiscard]] bool reshapeToDivide(const Sum& value, Sum::Term top, std::int64_t divisor);

    std::vector<Variable> m_variables;
    std::optional<Reshape> m_reshape;
    bool m_mayCut = true;
    LoopSet m_keptBorders = 0;
};

}  // namespace layoutscope::planner
