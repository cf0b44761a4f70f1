#pragma once

// The layers of an OpenVINO model as a graph, and the layers among them that undo the compression of a weight.

#include <pugixml.hpp>
#include <vector>

#include "core/io/graph.h"

namespace layoutscope {

struct OpenVinoGraph {
    std::vector<GraphNode> nodes;
    std::vector<pugi::xml_node> layers;     ///< One for each node.
    std::vector<pugi::xml_node> constants;  ///< Constant i is value i.
    pugi::xml_node compression;             ///< The settings with which NNCF compressed the weights, if it did.
    double mostCorrection = 0;              ///< Of the biases of quantised layers, as in ConstantUse.
};

/// Takes in the bodies of loops and branches too. The result points into the document.
[[nodiscard]] OpenVinoGraph readOpenVinoGraph(pugi::xml_node net);

/// Gives the compressed weights their scales, and each constant its use. @pre The listing has the graph's constants.
void describeOpenVinoConstants(OpenVinoGraph graph, Listing& listing);

}  // namespace layoutscope
