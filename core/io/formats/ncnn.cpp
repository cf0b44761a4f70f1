// ncnn's .param: a magic number, the counts of layers and blobs, and then a line for each layer.
//
//     Convolution  conv1  1 1  in0 out0  0=8 1=3 5=1 6=216
//
// That is its type, its name, how many blobs it reads and writes, their names, and its numbered settings.

#include <cmath>
#include <unordered_map>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/companion.h"
#include "core/io/formats/ncnn_elements.h"
#include "core/io/formats/ncnn_weights.h"
#include "core/io/formats/readers.h"
#include "core/io/formats/text_scan.h"
#include "core/io/names.h"

namespace layoutscope {
namespace {

constexpr std::string_view kMagic = "7767517";

/// pnnx's own files start alike, but their first layer is a pnnx.Input.
bool isGraph(std::string_view bytes) {
    constexpr std::size_t kSearchedBytes = 256;
    std::string_view start = withoutByteOrderMark(bytes.substr(0, kSearchedBytes));
    if (takeWord(start) != kMagic || !parseInteger(takeWord(start)) || !parseInteger(takeWord(start))) return false;
    const std::string_view type = takeWord(start);
    return !type.empty() && isUpper(type.front());
}

constexpr GraphFormat kFiles{".param", isGraph};

std::int64_t takeCount(std::string_view& text, std::string_view what) {
    const std::string_view word = takeWord(text);
    const std::optional<std::int64_t> count = parseInteger(word);
    if (!count || *count < 0) fail("its count of {} is {}", what, word.empty() ? "missing" : excerpt(word));
    return *count;
}

/// For the inputs that are blobs, which a MemoryData layer may fill with a constant.
void describeBlobs(const NcnnLayer& layer, GraphNode& node) {
    using enum ConstantRole;
    static const OperatorTable table({
        {"Noop Cast DeepCopy Packing", {}, Passing::SameAxes},
        {"Reshape Squeeze ExpandDims Flatten Permute", {}, Passing::Reshaped},
        {"Convolution Convolution1D ConvolutionDepthWise ConvolutionDepthWise1D", {{}, {Weight, "oi*"}, {Bias}}},
        {"MatMul", {{Weight, "oi"}, {Weight, "io"}}},
    });
    table.describe(node);
    describeNcnnElements(layer, node);
    if (layer.type == "BatchNorm" && layer.settings.contains(1)) node.epsilon = parseReal(layer.settings.at(1));
    if (layer.type == "LayerNorm" || layer.type == "RMSNorm")
        node.settings["epsilon"] = {layer.settings.contains(1) ? parseReal(layer.settings.at(1)).value_or(NAN) : 1e-3};
    if (layer.type == "MatMul" && layer.setting(0) != 0 && node.inputs.size() == 2) node.inputs[1].meaning.axes = "oi";
    constexpr std::int64_t kAdd = 0;
    constexpr std::int64_t kMultiply = 2;
    if (layer.type != "BinaryOp" || (layer.setting(0) != kAdd && layer.setting(0) != kMultiply)) return;
    for (GraphInput& input : node.inputs)
        input.meaning = {.role = layer.setting(0) == kAdd ? Bias : Weight, .onlyIfVector = true};
}

/// Its first two settings are alpha and beta.
void applyGemmFactors(const NcnnLayer& layer, GraphNode& node) {
    for (GraphInput& input : node.inputs) {
        const auto setting = layer.settings.find(input.meaning.role == ConstantRole::Bias ? 1 : 0);
        if (setting != layer.settings.end()) input.factor = parseReal(setting->second).value_or(NAN);
    }
}

class Network {
public:
    Network(const SourceFile& weights, Listing& listing) : m_weights(weights, listing), m_listing(listing) {}

    void addLayer(NcnnLayer layer, std::string_view rest) {
        const std::int64_t inputCount = takeCount(rest, "inputs");
        const std::int64_t outputCount = takeCount(rest, "outputs");
        const auto takeBlob = [&] {
            const std::string_view blob = takeWord(rest);
            if (blob.empty()) fail("it names fewer blobs than it counts");
            return blob;
        };
        GraphNode node{.op = layer.type, .name = layer.name};
        for (std::int64_t i = 0; i < inputCount; ++i) {
            const auto found = m_values.find(takeBlob());
            node.inputs.push_back({found == m_values.end() ? kNoValue : found->second});
        }
        std::vector<std::string_view>& outputs = node.outputNames;
        while (std::ssize(outputs) < outputCount) outputs.push_back(takeBlob());
        readSettings(rest, layer);
        describeBlobs(layer, node);
        const std::vector<GraphInput> arrays = m_weights.take(layer);
        const bool isConstant = layer.type == "MemoryData" && !arrays.empty();
        if (!isConstant) node.inputs.insert(node.inputs.end(), arrays.begin(), arrays.end());
        if (layer.type == "Gemm") applyGemmFactors(layer, node);
        for (const std::string_view blob : outputs) {
            m_values[blob] = isConstant ? arrays[0].value : layer.type == "Split" ? node.input(0) : m_nextValue++;
            node.outputs.push_back(m_values[blob]);
        }
        if (!isConstant && layer.type != "Split") m_nodes.push_back(std::move(node));
    }

    void finish() {
        m_weights.finish();
        recordUses(m_nodes, {}, m_listing);
    }

private:
    static void readSettings(std::string_view text, NcnnLayer& layer) {
        bool inQuotes = false;
        for (std::string_view word = takeWord(text); !word.empty(); word = takeWord(text)) {
            const std::size_t equals = word.find('=');
            const std::optional<std::int64_t> id = parseInteger(word.substr(0, equals));
            if (!inQuotes && (equals == std::string_view::npos || !id))
                fail("{} is no setting like 0=64", excerpt(word));
            if (!inQuotes) layer.settings[*id] = word.substr(equals + 1);
            inQuotes = inQuotes != (std::ranges::count(word, '"') % 2 == 1);
        }
    }

    NcnnWeights m_weights;
    Listing& m_listing;
    std::vector<GraphNode> m_nodes;
    std::unordered_map<std::string_view, std::int64_t> m_values;
    std::int64_t m_nextValue = kMaxTensors;  ///< Above the number of any constant.
};

void list(const SourceFile& file, Listing& listing) {
    const GraphAndWeights files = openGraphAndWeights(file, kFiles, listing);
    std::string_view text = withoutByteOrderMark(files.graph.bytes);
    if (takeWord(text) != kMagic) fail("its .param file does not start with {}", kMagic);
    const std::int64_t layerCount = takeCount(text, "layers");
    checkTensorCount(layerCount);
    takeCount(text, "blobs");
    Network network(files.weights, listing);
    for (std::int64_t done = 0; done < layerCount; ++done) {
        NcnnLayer layer{.type = takeWord(text), .name = takeWord(text)};
        const std::string_view rest = text.substr(0, text.find_first_of("\r\n"));
        text.remove_prefix(rest.size());
        if (layer.name.empty() || (text.empty() && done + 1 < layerCount))
            throw CutOff(fmt::format("the .param file has {} of its {} layers", done, layerCount));
        concerning("the layer " + excerpt(layer.name), [&] { network.addLayer(layer, rest); });
    }
    if (!trim(text).empty())
        listing.notes.push_back(fmt::format("ncnn reads only the {} layers that the .param file counts", layerCount));
    network.finish();
}

}  // namespace

const Reader kNcnnReader{
    {"ncnn", "ncnn", "*.param"}, [](const SourceFile& file) { return matchGraphOrWeights(file, kFiles); }, list};

}  // namespace layoutscope
