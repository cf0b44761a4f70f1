#pragma once

// An ONNX model's nodes, in the form that graph formats share.

#include "core/io/graph.h"

namespace layoutscope {

/// The places in a listing of the tensors that each graph defines, by where the graph's message starts.
using OnnxConstants = std::map<const char*, std::vector<std::int64_t>>;

struct OnnxGraph {
    /// In the order of execution, without Constant nodes. Those of a subgraph come before the node that holds it.
    std::vector<GraphNode> nodes;
    std::vector<std::string_view> messages;  ///< The NodeProto of each.

    /// A node's attribute of type INT.
    [[nodiscard]] std::int64_t attribute(std::size_t node, std::string_view name, std::int64_t whenAbsent) const;
};

/// Throws if a node is malformed.
[[nodiscard]] OnnxGraph readOnnxGraph(std::string_view graph, const OnnxConstants& constants, const Listing& listing);

}  // namespace layoutscope
