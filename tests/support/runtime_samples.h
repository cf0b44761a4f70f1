#pragma once

// Pieces of the files of OpenVINO, ncnn and Polygraphy.

#include <string>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope::samples {

/// Each call adds a layer with one output, and returns its id.
class OpenVinoModel {
public:
    int input() { return layer("Parameter", {}); }
    int constant(const std::string& name, const std::string& type, const Shape& shape, const std::string& bytes);
    /// `data` is the attributes of its <data>, and `body` what else it holds.
    int layer(const std::string& type, const std::vector<int>& inputs, const std::string& data = "",
              const Shape& result = {}, const std::string& body = "", const std::string& name = "");

    [[nodiscard]] std::string graph() const;
    [[nodiscard]] std::string xml(int version = 11) const;

    std::string weights;

private:
    std::string m_layers;
    std::string m_edges;
    int m_count = 0;
};

/// "w" is [2, 2, 2] of uint4 in groups of two, and its values are [2, 4]: -1 0 2 4 6 9 16 20.
[[nodiscard]] OpenVinoModel groupedOpenVinoModel();

[[nodiscard]] std::string ncnnParam(const std::vector<std::string>& layers);

/// As Polygraphy holds a .npy file.
[[nodiscard]] std::string polygraphyArray(const std::string& npy);
/// One runner's one iteration, whose outputs are members of a JSON object.
[[nodiscard]] std::string polygraphyResults(const std::string& runner, const std::string& outputs);
[[nodiscard]] std::string base64(const std::string& bytes);

}  // namespace layoutscope::samples
