#pragma once

// The numbers of the fields in onnx.proto that describe a graph.

namespace layoutscope::onnx {

enum GraphField {
    Node = 1,
    Initializer = 5,
    GraphInputs = 11,
    GraphOutputs = 12,
    ValueInfo = 13,
    SparseInitializer = 15
};
enum NodeField { NodeInput = 1, Output = 2, NodeName = 3, OpType = 4, Attribute = 5, Domain = 7 };
enum AttributeField {
    AttributeName = 1,
    Float = 2,
    Int = 3,
    Text = 4,
    InnerTensor = 5,
    Graph = 6,
    Floats = 7,
    Ints = 8,
    Graphs = 11
};

}  // namespace layoutscope::onnx
