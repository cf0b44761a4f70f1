#pragma once

// The tensors of one quantised layer, as a scheme's description sees them.

#include <map>
#include <memory>

#include "core/io/listing.h"
#include "core/io/quantisation.h"
#include "core/io/schemes/config.h"

namespace layoutscope::schemes {

/// A description runs twice. While a file is listed, its arrays have a dtype and a shape but no storage, so that
/// contradictions are found from headers alone. It runs again with the data when the weight is read.
struct Layer {
    std::string prefix;  ///< Of all its names: "model.layers.0.mlp.up_proj.".
    std::shared_ptr<const Config> config;
    TensorEntry codesEntry;
    std::map<std::string, TensorEntry, std::less<>> parts;  ///< By what follows the prefix.
    bool withData = false;

    /// The prefix without its last separator, as configs name a layer.
    [[nodiscard]] std::string path() const;
    [[nodiscard]] bool isConfigured() const { return !config->method.empty(); }
    [[nodiscard]] const Settings& settings() const { return config->settings; }

    [[nodiscard]] bool has(std::string_view suffix) const { return parts.contains(suffix); }
    [[nodiscard]] bool has(std::string_view suffix, DType dtype) const;
    [[nodiscard]] bool codesAre(DType dtype) const { return codesEntry.dtype == dtype; }

    /// Throws unless it has from `leastRank` to `mostRank` axes, none of them empty.
    [[nodiscard]] StoredArray codes(std::size_t leastRank = 2, std::size_t mostRank = 2) const;
    /// Throws if it is missing, empty or unreadable.
    [[nodiscard]] StoredArray part(std::string_view suffix) const;
    /// Also throws unless it has `shape`. `reason` says what calls for that: "4 bits in groups of 128".
    [[nodiscard]] StoredArray part(std::string_view suffix, const Shape& shape, std::string_view reason) const;
    /// Fields of floats, which must have `shape` but for axes of size 1.
    [[nodiscard]] Fields floats(std::string_view suffix, const Shape& shape, std::string_view reason) const;
    /// The transpose of a matrix of floats that has just `shape`.
    [[nodiscard]] Fields floatsTransposed(std::string_view suffix, const Shape& shape, std::string_view reason) const;
    /// As floats(), for 8-bit numbers of `dtype`, which may be labelled uint8.
    [[nodiscard]] Fields narrowFloats(std::string_view suffix, DType dtype, const Shape& shape,
                                      std::string_view reason) const;
    /// The first numbers of a part, at most `count`. They are read even while a file is listed.
    [[nodiscard]] std::vector<double> firstNumbers(std::string_view suffix, std::int64_t count) const;
};

/// Whole elements as codes, with one scale for them all or one for each row.
[[nodiscard]] Quantisation byTensorOrRow(const Layer& layer, const StoredArray& codes, std::string_view scalesSuffix);

/// Throws unless the stored codes have `shape`.
void expectCodes(const StoredArray& codes, const Shape& shape, std::string_view reason);

/// Fields of `bits` in one stream for each row of `words`, which is the last axis of both. Rows start on a word.
[[nodiscard]] Fields rowStreams(const StoredArray& words, int bits, DType dtype = DType::UInt8);
/// The same for a matrix whose streams run down its columns.
[[nodiscard]] Fields columnStreams(const StoredArray& words, int bits);
/// The fields of the transposed array: its last two axes are exchanged. @pre There are strides for two.
[[nodiscard]] Fields transposed(Fields fields);

/// Blocks of `size` along the last axis of `shape`. -1 means the whole axis. Throws on any other size below 1.
[[nodiscard]] Shape groupsOf(const Shape& shape, std::int64_t size);
/// The size of `groups` equal groups of `columns`. Throws, asking for the config, if there is none.
[[nodiscard]] std::int64_t evenGroupSize(std::int64_t columns, std::int64_t groups);
/// "4 bits in groups of 128".
[[nodiscard]] std::string groupsText(std::int64_t bits, std::int64_t groupSize);

}  // namespace layoutscope::schemes
