#pragma once

// Values that are computed from other tensors, such as "x + 2 * (b @ a)".

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/values/values.h"

namespace layoutscope {

/// Numbers, names, + - * /, the matrix product @, and the functions exp, log, sqrt, transpose, norm (of each row),
/// along(AXIS, VECTOR), kron(A, B) and blocks(A, B). The last is A @ a block-diagonal matrix, whose square blocks B
/// holds one below the other; they repeat if A is wider. Beside a larger tensor a vector lies along the first axis,
/// unless along() names another. Where a matrix is needed, a tensor is one of its first axis by the rest.
class Formula {
public:
    using Operands = std::map<std::string, Values>;

    /// Throws an Error that says where the text is malformed.
    explicit Formula(std::string_view text);

    [[nodiscard]] const std::string& text() const { return m_text; }
    /// Of its operands, each once.
    [[nodiscard]] const std::vector<std::string>& names() const { return m_names; }
    /// False if it is one name.
    [[nodiscard]] bool hasArithmetic() const;

    /// As float32, worked out as it is read. Throws if the shapes do not suit each other, or `shape`.
    /// @pre There is an operand for each name.
    [[nodiscard]] StoredArray evaluate(const Operands& operands, const Shape& shape) const;
    /// The largest term of a sum that the other term could cancel, from a sample. Rounding errors grow with it.
    [[nodiscard]] double largestCancelled(const Operands& operands) const;

    struct Node;

private:
    std::string m_text;
    std::vector<std::string> m_names;
    std::shared_ptr<const Node> m_root;
};

struct Formula::Node {
    enum class Kind {
        Number,
        Name,
        Add,
        Subtract,
        Multiply,
        Divide,
        Product,
        Negate,
        Exp,
        Log,
        Sqrt,
        Transpose,
        Norm,
        Along,
        Kron,
        Blocks
    };

    Kind kind = Kind::Number;
    double number = 0;  ///< Also along()'s axis.
    std::string name;
    std::vector<Node> arguments;
};

}  // namespace layoutscope
