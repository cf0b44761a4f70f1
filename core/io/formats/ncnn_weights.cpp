// The numbers of the settings, and the order of the arrays, are those of each layer's load_param and load_model.

#include "core/io/formats/ncnn_weights.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/graph_scales.h"
#include "core/io/names.h"
#include "core/io/quantisation.h"

namespace layoutscope {
namespace {

using enum ConstantRole;

/// Any other tag is followed by a table of floats, and then by a byte for each element.
constexpr auto kTags = std::to_array<std::pair<std::uint32_t, DType>>({{0, DType::Float32},
                                                                       {0x0002C056, DType::Float32},
                                                                       {0x01306B47, DType::Float16},
                                                                       {0x01348B83, DType::BFloat16},
                                                                       {0x000D4B38, DType::Int8}});
constexpr std::int64_t kTableLevels = 256;
constexpr std::int64_t kAlignmentBytes = 4;
/// From here on, the digits of a quantisation term give the bits, whether inputs have scales, and the block size.
constexpr std::int64_t kFirstPackedTerm = 400;

constexpr std::string_view kLayersWithoutWeights =
    "AbsVal ArgMax BinaryOp BNLL Cast CELU Clip Concat CopyTo Crop CumulativeSum DeepCopy DetectionOutput Diag Dropout "
    "Einsum Eltwise ELU Erf Exp ExpandDims Flatten Flip Fold GELU GLU GridSample HardSigmoid HardSwish Input Interp "
    "InverseSpectrogram Log LRN MatMul Mish MVN Noop Packing Permute PixelShuffle Pooling Pooling1D Pooling3D Power "
    "PriorBox Proposal PSROIPooling Reduction ReLU Reorg Reshape ROIAlign ROIPooling RotaryEmbed SDPA SELU Shrink "
    "ShuffleChannel Sigmoid Slice Softmax Softplus Spectrogram Split SPP Squeeze StatisticsPooling Swish TanH "
    "Threshold Tile UnaryOp Unfold YoloDetectionOutput Yolov3DetectionOutput";

bool hasNoWeights(std::string_view type) {
    static const auto types = split(kLayersWithoutWeights, ' ');
    return std::ranges::find(types, type) != types.end();
}

/// The shape with its -1 replaced by what makes `count` elements.
Shape fitted(Shape shape, std::int64_t count) {
    const auto open = std::ranges::find(shape, -1);
    *open = 1;
    const std::int64_t others = elementCount(shape);
    if (others == 0 || count <= 0 || count % others != 0)
        fail("its {} weights are no multiple of its outputs and kernel, {}", count, shapeText(shape));
    *open = count / others;
    return shape;
}

/// The blocks are slices along the first axis, so many rows high.
Shape rowsOf(Shape shape, std::int64_t rows = 1) {
    shape.front() = rows;
    return shape;
}

/// ncnn stores what it multiplied the values by. Zero marks a channel that is all zeros.
TensorEntry inverted(const TensorEntry& scales) {
    return decodedEntry(scales.name, DType::Float32, scales.shape, "", [load = scales.load] {
        const StoredArray stored = load();
        std::vector<float> steps(elementCount(stored.shape));
        for (std::int64_t i = 0; i < std::ssize(steps); ++i) {
            const auto scale = static_cast<float>(valueOf(stored.bitsAt(i), stored.dtype));
            steps[i] = scale == 0 ? 0 : 1 / scale;
        }
        return floatsEntry(steps).load();
    });
}

/// A row of weights as it is stored.
std::int64_t storedColumns(std::int64_t inputs, std::int64_t term) {
    return term < kFirstPackedTerm ? inputs : ceilDiv(checkedMultiply(inputs, term / 100), 8);
}

bool hasInputScales(std::int64_t term) {
    return term >= kFirstPackedTerm && term / 10 % 10 == 1;
}

}  // namespace

std::int64_t NcnnLayer::setting(std::int64_t id, std::int64_t whenAbsent) const {
    const auto found = settings.find(id);
    if (found == settings.end()) return whenAbsent;
    const std::optional<std::int64_t> value = parseInteger(found->second);
    if (!value || !std::in_range<std::int32_t>(*value))
        fail("its setting {} is {}, which is no 32-bit integer", id, excerpt(found->second));
    return *value;
}

std::int64_t NcnnWeights::add(std::string_view name, const Shape& shape, Kind kind, const InputMeaning& meaning) {
    const std::string what = fmt::format("its {} in {}", name.empty() ? "data" : name, m_file.path.filename().string());
    const std::uint32_t tag = kind == Kind::Tagged ? ByteReader(m_bytes.take(4, what)).read<std::uint32_t>() : 0;
    const auto* type = std::ranges::find(kTags, tag, [](const auto& row) { return row.first; });
    const bool hasTable = type == kTags.end();
    const std::string_view table = m_bytes.take(hasTable ? kTableLevels * sizeof(float) : 0, what);
    const DType dtype = hasTable ? DType::UInt8 : kind == Kind::Packed ? DType::Int8 : type->second;
    const std::int64_t size = bytesFor(dtype, elementCount(shape));
    const std::string_view data = m_bytes.take(roundUp(size, kAlignmentBytes), what).substr(0, size);
    TensorEntry entry = denseEntry(fmt::format("{}{}{}", m_layer->name, name.empty() ? "" : ".", name), dtype, shape,
                                   m_file.storage, data);
    // ncnn's converters write zero for whatever float16 would hold as a subnormal.
    if (dtype == DType::Float16) entry.printed.absolute = 0x1p-14;
    if (hasTable) {
        const TensorEntry levels = denseEntry("", DType::Float32, {kTableLevels}, m_file.storage, table);
        const TensorEntry one = floatsEntry(std::array{1.0F});
        attachScales(entry, {.scales = &one, .levels = &levels});
        m_sawTable = true;
    }
    m_inputs.push_back({std::ssize(m_listing.tensors), meaning});
    addEntry(m_listing, std::move(entry));
    return m_inputs.back().value;
}

void NcnnWeights::addVector(std::string_view name, std::int64_t count, ConstantRole role) {
    add(name, {count}, Kind::Floats, {role});
}

/// Floats that have scales are quantised only when the model is loaded, so they stay values here.
void NcnnWeights::addScales(std::int64_t codes, const Shape& shape, const Shape& block) {
    const std::string name = m_listing.tensors[codes].name.substr(m_layer->name.size() + 1) + "_scales";
    const TensorEntry steps = inverted(m_listing.tensors[add(name, shape, Kind::Floats, {Scale})]);
    TensorEntry& entry = m_listing.tensors[codes];
    if (entry.dtype == DType::Int8) attachScales(entry, {.scales = &steps, .block = block});
}

/// Each row is a stream of signed codes, from the lowest bit, and is padded to a byte.
void NcnnWeights::addPackedScales(std::int64_t codes, std::int64_t inputs, std::int64_t term) {
    const auto bits = static_cast<int>(term / 100);
    if ((bits != 4 && bits != 6 && bits != 8) || term / 10 % 10 > 1 || term % 10 > 2)
        fail("its quantisation term {} is not supported", term);
    const Shape block{1, std::int64_t{32} << term % 10};
    const Shape stored = m_listing.tensors[codes].shape;
    const Shape shape{stored[0], inputs};
    addScales(codes, {shape[0], ceilDiv(inputs, block[1])}, block);
    TensorEntry& entry = m_listing.tensors[codes];
    entry.note.clear();
    if (hasInputScales(term)) return refuseScales(entry, "ncnn's scales for each input are not supported");
    const TensorEntry& scales = m_listing.tensors.back();
    const std::string scheme = fmt::format("scaled int{}", bits);
    const auto describe = [=, loadCodes = entry.load, loadSteps = inverted(scales).load] {
        Quantisation described = scaledCodes(loadCodes(), block, loadSteps());
        described.name = scheme;
        described.shape = shape;
        described.codes.bits = bits;
        described.codes.strideBits = {stored[1] * 8, bits};
        return described;
    };
    entry.quantised = std::make_shared<const QuantisedWeight>(
        QuantisedWeight{.scheme = scheme, .shape = shape, .parts = partNames({&scales}), .describe = describe});
}

/// Deconvolutions too have their outputs first.
void NcnnWeights::takeConvolution() {
    const NcnnLayer& layer = *m_layer;
    const bool isVolume = layer.type.ends_with("3D");
    const int dynamicWeights = layer.type.starts_with("Conv") ? 19 : 28;
    if (!isVolume && layer.setting(dynamicWeights) != 0) return;
    const std::int64_t outputs = layer.setting(0);
    const std::int64_t width = layer.setting(1);
    Shape shape{outputs, -1};
    if (isVolume) shape.push_back(layer.setting(21, width));
    if (!layer.type.ends_with("1D")) shape.push_back(layer.setting(11, width));
    shape.push_back(width);
    shape = fitted(shape, layer.setting(6));
    const std::int64_t weight = add("weight", shape, Kind::Tagged, {Weight, "oi*"});
    if (layer.setting(5) != 0) addVector("bias", outputs, Bias);

    const bool isGrouped = layer.type == "ConvolutionDepthWise";
    const std::int64_t term = isGrouped || layer.type == "Convolution" ? layer.setting(8) : 0;
    if (term == 0) return;
    const std::int64_t count = !isGrouped ? outputs : term % 100 == 1 ? layer.setting(7, 1) : 1;
    if (count < 1 || outputs % count != 0) fail("its {} outputs do not make {} groups", outputs, count);
    addScales(weight, {count}, rowsOf(shape, outputs / count));
    addVector("input_scale", 1, Scale);
    if (term > 100) addVector("output_scale", 1, Scale);
}

void NcnnWeights::takeInnerProduct() {
    const Shape shape = fitted({m_layer->setting(0), -1}, m_layer->setting(2));
    const std::int64_t weight = add("weight", shape, Kind::Tagged, {Weight, "oi"});
    if (m_layer->setting(1) != 0) addVector("bias", shape[0], Bias);
    if (m_layer->setting(8) == 0) return;
    addScales(weight, {shape[0]}, rowsOf(shape));
    addVector("input_scale", 1, Scale);
}

void NcnnWeights::takeEmbed() {
    const Shape shape = fitted({-1, m_layer->setting(0)}, m_layer->setting(3));
    const std::int64_t weight = add("weight", shape, Kind::Tagged, {Weight, "ec"});
    if (m_layer->setting(2) != 0) addVector("bias", shape[1], Bias);
    if (m_layer->setting(18) != 0) addScales(weight, {1}, shape);
}

void NcnnWeights::takeGemm() {
    const NcnnLayer& layer = *m_layer;
    const std::int64_t m = layer.setting(7);
    const std::int64_t n = layer.setting(8);
    const std::int64_t k = layer.setting(9);
    const std::int64_t term = layer.setting(18);
    const bool transposesA = layer.setting(2) != 0;
    const bool transposesB = layer.setting(3) != 0;
    const Shape shapeOfB = transposesB ? Shape{n, storedColumns(k, term)} : Shape{k, n};
    std::int64_t a = kNoValue;
    std::int64_t b = kNoValue;
    if (layer.setting(4) == 1)
        a = add("A", transposesA ? Shape{k, m} : Shape{m, k}, Kind::Tagged, {Weight, transposesA ? "io" : "oi"});
    if (layer.setting(5) == 1)
        b = add("B", shapeOfB, term < kFirstPackedTerm ? Kind::Tagged : Kind::Packed,
                {Weight, transposesB ? "oi" : "io"});
    const std::array<Shape, 5> shapesOfC{{{1}, {m}, {m, 1}, {m, n}, {n}}};
    if (const std::int64_t broadcast = layer.setting(10);
        layer.setting(6) == 1 && broadcast >= 0 && broadcast < std::ssize(shapesOfC))
        add("C", shapesOfC[broadcast], Kind::Tagged, {Bias});

    if (term >= kFirstPackedTerm) {
        if (b == kNoValue || !transposesB) fail("its quantisation term {} needs a constant, transposed B", term);
        addPackedScales(b, k, term);
        if (hasInputScales(term)) addVector("B_input_scales", k, Scale);
    } else if (term != 0) {
        if (a != kNoValue) addScales(a, {m}, transposesA ? Shape{k, 1} : Shape{1, k});
        if (b != kNoValue) addScales(b, {1}, shapeOfB);
    }
}

void NcnnWeights::takeAttention() {
    const std::int64_t width = m_layer->setting(0);
    const std::int64_t queries = fitted({width, -1}, m_layer->setting(2))[1];
    const std::int64_t term = m_layer->setting(18);
    struct Projection {
        std::string name;
        Shape shape;
        std::int64_t weight = kNoValue;
    };
    std::array<Projection, 4> projections{{{"q", {width, queries}},
                                           {"k", {width, m_layer->setting(3, width)}},
                                           {"v", {width, m_layer->setting(4, width)}},
                                           {"out", {queries, width}}}};
    for (auto& [name, shape, weight] : projections) {
        weight = add(name + "_weight", {shape[0], storedColumns(shape[1], term)},
                     term < kFirstPackedTerm ? Kind::Tagged : Kind::Packed, {Weight, "oi"});
        addVector(name + "_bias", shape[0], Bias);
    }
    for (const auto& [name, shape, weight] : projections) {
        if (term >= kFirstPackedTerm) {
            addPackedScales(weight, shape[1], term);
        } else if (term != 0) {
            addScales(weight, {name == "out" ? 1 : width}, name == "out" ? shape : rowsOf(shape));
        }
    }
    for (const Projection& projection : projections) {
        if (hasInputScales(term)) addVector(projection.name + "_input_scales", projection.shape[1], Scale);
    }
}

void NcnnWeights::takeRecurrent() {
    const NcnnLayer& layer = *m_layer;
    const std::int64_t outputs = layer.setting(0);
    const std::int64_t directions = layer.setting(2) == 2 ? 2 : 1;
    const std::int64_t hidden = layer.type == "LSTM" ? layer.setting(3, outputs) : outputs;
    const std::int64_t rows = hidden * (layer.type == "LSTM" ? 4 : layer.type == "GRU" ? 3 : 1);
    const Shape shape = fitted({directions, rows, -1}, layer.setting(1));
    const std::int64_t fromInput = add("weight_xc", shape, Kind::Tagged, {Weight});
    add("bias_c", {directions, layer.type == "RNN" ? 1 : 4, hidden}, Kind::Tagged, {Bias});
    const std::int64_t fromState = add("weight_hc", {directions, rows, outputs}, Kind::Tagged, {Weight});
    if (hidden != outputs) add("weight_hr", {directions, outputs, hidden}, Kind::Tagged, {Weight});
    if (layer.setting(8) == 0) return;
    addScales(fromInput, {directions, rows}, {1, 1, shape[2]});
    addScales(fromState, {directions, rows}, {1, 1, outputs});
}

void NcnnWeights::takeMemoryData() {
    Shape shape;
    for (const int axis : {2, 11, 1, 0}) {  // Channels, depth, height and width.
        if (const std::int64_t extent = m_layer->setting(axis); extent != 0) shape.push_back(extent);
    }
    // pnnx writes a mask as bytes.
    const std::int64_t type = m_layer->setting(21, 1);
    if (!shape.empty()) add("", shape, type == 0 ? Kind::Tagged : type == 1 ? Kind::Floats : Kind::Packed, {});
}

bool NcnnWeights::takeVectors() {
    constexpr int kAlways = -1;
    struct Vector {
        std::string_view type;
        std::string_view name;
        ConstantRole role;
        int count;            ///< The setting that gives it.
        int needs = kAlways;  ///< A setting that must not be zero.
        int needsByDefault = 1;
        int countByDefault = 0;
    };
    static constexpr auto kVectors = std::to_array<Vector>({
        {"BatchNorm", "weight", Weight, 0},
        {"BatchNorm", "mean", Mean, 0},
        {"BatchNorm", "variance", Variance, 0},
        {"BatchNorm", "bias", Bias, 0},
        {"Bias", "bias", Bias, 0},
        {"Dequantize", "scales", Scale, 0, kAlways, 1, 1},
        {"Dequantize", "bias", Bias, 1},
        {"GroupNorm", "weight", Weight, 1, 3},
        {"GroupNorm", "bias", Bias, 1, 3},
        {"InstanceNorm", "weight", Weight, 0, 2},
        {"InstanceNorm", "bias", Bias, 0, 2},
        {"LayerNorm", "weight", Weight, 0, 2},
        {"LayerNorm", "bias", Bias, 0, 2},
        {"Normalize", "weight", Weight, 3},
        {"Padding", "values", Setting, 6},
        {"PReLU", "weight", Weight, 0},
        {"Quantize", "scales", Scale, 0, kAlways, 1, 1},
        {"Requantize", "input_scales", Scale, 0, kAlways, 1, 1},
        {"Requantize", "output_scales", Scale, 1, kAlways, 1, 1},
        {"Requantize", "bias", Bias, 2},
        {"RMSNorm", "weight", Weight, 0, 2},
        {"Scale", "weight", Weight, 0},
        {"Scale", "bias", Bias, 0, 1, 0},
    });
    constexpr std::int64_t kFromAnInput = -233;
    bool known = false;
    for (const Vector& vector : kVectors) {
        if (vector.type != m_layer->type) continue;
        known = true;
        const std::int64_t count = m_layer->setting(vector.count, vector.countByDefault);
        const bool present = vector.needs == kAlways || m_layer->setting(vector.needs, vector.needsByDefault) != 0;
        if (present && count != 0 && count != kFromAnInput) addVector(vector.name, count, vector.role);
    }
    return known;
}

std::vector<GraphInput> NcnnWeights::take(const NcnnLayer& layer) {
    using Taker = void (NcnnWeights::*)();
    static const auto takers = [] {
        std::map<std::string_view, Taker> byType;
        for (const auto& [types, taker] : std::initializer_list<std::pair<std::string_view, Taker>>{
                 {"Convolution Convolution1D Convolution3D ConvolutionDepthWise ConvolutionDepthWise1D "
                  "ConvolutionDepthWise3D Deconvolution Deconvolution1D Deconvolution3D DeconvolutionDepthWise "
                  "DeconvolutionDepthWise1D DeconvolutionDepthWise3D DeformableConv2D",
                  &NcnnWeights::takeConvolution},
                 {"InnerProduct", &NcnnWeights::takeInnerProduct},
                 {"Embed", &NcnnWeights::takeEmbed},
                 {"Gemm", &NcnnWeights::takeGemm},
                 {"MultiHeadAttention", &NcnnWeights::takeAttention},
                 {"RNN GRU LSTM", &NcnnWeights::takeRecurrent},
                 {"MemoryData", &NcnnWeights::takeMemoryData}}) {
            for (const std::string_view type : split(types, ' ')) byType[type] = taker;
        }
        return byType;
    }();
    m_layer = &layer;
    if (const auto found = takers.find(layer.type); found != takers.end()) {
        (this->*found->second)();
    } else if (!takeVectors() && m_unknownType.empty() && !hasNoWeights(layer.type)) {
        m_unknownType = layer.type;
    }
    for (const GraphInput& input : m_inputs) {
        TensorEntry& entry = m_listing.tensors[input.value];
        if (entry.dtype == DType::Int8 && !entry.quantised && layer.type != "MemoryData")
            refuseScales(entry, "its layer has no scales for it");
    }
    return std::exchange(m_inputs, {});
}

void NcnnWeights::finish() {
    const std::int64_t spare = std::ssize(m_bytes.rest());
    const std::string name = m_file.path.filename().string();
    if (spare > 0 && !m_unknownType.empty()) {
        fail(
            "{} bytes of {} are left over; if they belong to the custom layer {}, the weights after it cannot be found",
            withThousands(spare), name, excerpt(m_unknownType));
    }
    // Any four bytes pass for the tag of a table.
    if (spare > 0 && m_sawTable)
        fail("{} bytes of {} are left over, so it seems to belong to another .param file", withThousands(spare), name);
    noteSpareBytes(m_listing, spare);
}

}  // namespace layoutscope
