#pragma once

#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {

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
