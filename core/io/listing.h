#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/constant_use.h"
#include "core/io/quantized_blocks.h"
#include "core/tensor/stored_array.h"

namespace layoutscope {

struct Quantisation;

/// The weight that an entry holds the codes of.
struct QuantisedWeight {
    std::string name;    ///< Its name as floats, "up.weight" for "up.qweight". Empty if that is the entry's own.
    std::string scheme;  ///< "GPTQ 4-bit" or "scaled int8".
    Shape shape;
    std::vector<std::string> parts;  ///< The listing's other entries that belong to it, such as its scales.
    /// Maps the codes and the parts, or throws and says what is wrong. Safe to call from any thread. For the core's
    /// own use: Quantisation is in io/quantisation.h, which is not installed.
    std::function<Quantisation()> describe;
    bool lacked = false;  ///< We cannot decode the scheme, so `shape` is only that of the codes.
};

/// How far printing may have moved a number: by `absolute`, plus `relative` times its size.
struct PrintedRounding {
    double absolute = 0;
    double relative = 0;
};

/// One tensor of a file, as its header describes it. It keeps what it needs to load, so it may outlive its Listing.
struct TensorEntry {
    std::string name;            ///< Valid UTF-8, but otherwise any text. Empty for a file's one unnamed tensor.
    std::optional<DType> dtype;  ///< Empty if the file does not say, or if the type is unsupported.
    Shape shape;                 ///< As stored. For raw bytes, their count.
    std::string encoding;        ///< What load() undoes, such as "Q4_K" or "deflate"; usually empty.
    std::string layout;          ///< As the file records it, in text that Layout::make() accepts; else empty.
    std::string layoutLabel;     ///< In place of `layout`: a recorded name that means "as stored", or has no formula.
    std::optional<Shape> logicalShape;  ///< As the file records it.
    std::string note;                   ///< A guess that was made, or something else that the user should know.
    std::string unsupported;            ///< Why it cannot be loaded; empty if it can.
    bool raw = false;                   ///< Bare bytes: the user has to give a dtype, and usually a shape.
    /// Maps or decodes the elements, or throws. An unknown dtype comes as uint8. Unset if unsupported.
    /// Safe to call from any thread. Use readTensor(), which applies the user's description.
    std::function<StoredArray()> load;
    /// Set for text, where a dtype from the user says what to parse the numbers as, not how to view bytes.
    std::function<StoredArray(DType)> parseAs;
    /// Set for a block-quantised tensor, whose values load() gives as float32.
    std::function<QuantizedBlocks()> blocks;
    /// Set where load() gives codes, which need scales to become values.
    std::shared_ptr<const QuantisedWeight> quantised;
    PrintedRounding printed;         ///< Of text that has fractions; otherwise zero.
    std::optional<ConstantUse> use;  ///< Set if the file has a graph, and an operator in it reads the tensor.
};

/// What a file or a folder holds. A million entries are possible, so share it rather than copy it.
struct Listing {
    std::filesystem::path path;
    std::string format;  ///< A FileFormat's name, or "folder".
    std::vector<TensorEntry> tensors;
    std::vector<std::string> notes;            ///< About the whole: bytes left over, files that were skipped.
    std::vector<std::filesystem::path> files;  ///< All that it reads: shards, configs, a folder's files.
    /// The whole numbers among a GGUF file's metadata. A short list counts as one if it holds no other but zero.
    std::map<std::string, std::int64_t> metadata;
    /// Its other single values, as text: "llama", "1e-05", "true". A short list of floats has "[]" after its key.
    std::map<std::string, std::string> textMetadata;
};

/// The entry called `name`, or with no name the only one. A quantised weight's name gives its codes, and in a folder
/// the file's name may be left out if only one file has the tensor. Otherwise throws a FieldError that says what there
/// is.
[[nodiscard]] const TensorEntry& findTensor(const Listing& listing, std::string_view name);

/// A name's place in a tree: "run/enc.0.weight" gives run, enc, 0, weight. Dots split only what follows the last `/`,
/// and not a file's name. MindSpore's `--` counts as `/`. Never empty.
[[nodiscard]] std::vector<std::string> nameScopes(std::string_view name);

}  // namespace layoutscope
