#pragma once

// ncnn's .bin has no names, shapes or offsets. Each layer takes its arrays in turn, by sizes that its settings imply.

#include <map>

#include "core/io/graph.h"
#include "core/io/reader.h"

namespace layoutscope {

/// A line of a .param file.
struct NcnnLayer {
    std::string_view type;
    std::string_view name;
    std::map<std::int64_t, std::string_view> settings;

    /// Throws if the setting is there, but is no integer.
    [[nodiscard]] std::int64_t setting(std::int64_t id, std::int64_t whenAbsent = 0) const;
};

class NcnnWeights {
public:
    NcnnWeights(const SourceFile& file, Listing& listing) : m_file(file), m_bytes(file.bytes), m_listing(listing) {}

    /// Lists the layer's arrays, and returns them as inputs of its node.
    std::vector<GraphInput> take(const NcnnLayer& layer);
    /// Throws if bytes are left over that cast doubt on where the arrays lie.
    void finish();

private:
    /// A tagged array starts with a word that gives its type. Floats are float32, and packed codes are listed as int8.
    enum class Kind { Tagged, Floats, Packed };

    std::int64_t add(std::string_view name, const Shape& shape, Kind kind, const InputMeaning& meaning);
    void addVector(std::string_view name, std::int64_t count, ConstantRole role);
    void addScales(std::int64_t codes, const Shape& shape, const Shape& block);
    void addPackedScales(std::int64_t codes, std::int64_t inputs, std::int64_t term);

    void takeConvolution();
    void takeInnerProduct();
    void takeEmbed();
    void takeGemm();
    void takeAttention();
    void takeRecurrent();
    void takeMemoryData();
    /// False if the layer is none of those that hold only vectors.
    bool takeVectors();

    const SourceFile& m_file;
    ByteReader m_bytes;
    Listing& m_listing;
    const NcnnLayer* m_layer = nullptr;
    std::vector<GraphInput> m_inputs;
    std::string_view m_unknownType;
    bool m_sawTable = false;
};

}  // namespace layoutscope
