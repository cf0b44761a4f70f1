#pragma once

#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/format_samples.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {

/// The attribute of a Transpose.
inline std::string permutation(const std::vector<int>& axes) {
    std::string fields = samples::nested(1, "perm");
    for (const int axis : axes) fields += samples::number(8, axis);
    return samples::nested(5, fields);
}

/// An ONNX model whose operators mostly follow each other.
class OnnxBuilder {
public:
    /// Returns its name.
    std::string constant(const std::string& name, const Shape& shape, const std::vector<float>& values) {
        m_graph += samples::onnxInitializer(name, 1, shape, samples::floats(values));
        return name;
    }
    /// The same for a single int8.
    std::string codes(const std::string& name, const std::string& byte) {
        m_graph += samples::onnxInitializer(name, 3, {}, byte);
        return name;
    }
    /// The same for a list of int64.
    std::string integers(const std::string& name, const std::vector<std::int64_t>& values) {
        m_graph += samples::onnxInitializer(name, 7, {std::ssize(values)}, bytesOf(values));
        return name;
    }
    /// A further one.
    void input(const std::string& name) { m_graph += samples::nested(11, samples::nested(1, name)); }
    /// Declares a value to be one.
    OnnxBuilder& output(const std::string& name) {
        m_graph += samples::nested(12, samples::nested(1, name));
        return *this;
    }
    /// States the shape of an input. A negative extent is left open.
    OnnxBuilder& taking(const Shape& shape, const std::string& name = "x") {
        using samples::nested;
        std::string axes;
        for (const std::int64_t extent : shape)
            axes += nested(1, extent < 0 ? nested(2, "n") : samples::number(1, extent));
        m_graph += nested(13, nested(1, name) + nested(2, nested(1, nested(2, axes))));
        return *this;
    }
    /// Cuts the latest result into these.
    void split(const std::vector<std::string>& results) { m_graph += samples::onnxNode("Split", {m_latest}, results); }
    /// Makes a value the latest.
    OnnxBuilder& from(const std::string& value) {
        m_latest = value;
        return *this;
    }
    /// A product with a checkpoint's weight.
    OnnxBuilder& dense(const std::string& name, const Weights& weight) {
        m_latest = node("MatMul", {m_latest, constant(name, {weight.columns, weight.rows}, weight.transposed().values)},
                        name + "_out");
        return *this;
    }
    /// Returns `result`.
    std::string node(const std::string& op, const std::vector<std::string>& inputs, const std::string& result,
                     const std::string& attributes = "") {
        m_graph += samples::onnxNode(op, inputs, {result}, attributes);
        return result;
    }
    /// Applies an operator to the latest result of these.
    OnnxBuilder& then(const std::string& op, std::vector<std::string> operands, const std::string& attributes = "") {
        operands.insert(operands.begin(), m_latest);
        m_latest = node(op, operands, m_latest + "x", attributes);
        return *this;
    }
    [[nodiscard]] const std::string& latest() const { return m_latest; }
    [[nodiscard]] std::string file() const { return samples::onnxModelOf(m_graph); }

private:
    std::string m_graph;
    std::string m_latest = "x";
};

}  // namespace layoutscope::auditing
