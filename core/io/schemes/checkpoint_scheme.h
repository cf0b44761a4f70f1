#pragma once

// A way in which checkpoints keep a quantised layer as several tensors. docs/quantised.md says how to add one.

#include <array>

#include "core/io/schemes/layer.h"

namespace layoutscope::schemes {

/// Lists of words are separated by spaces.
struct CheckpointScheme {
    std::string_view title;    ///< "GPTQ".
    std::string_view methods;  ///< The values of `quant_method` that stand for it.
    std::string_view codes;    ///< How the name of the codes may end. The rest is the layer's prefix.
    std::string_view parts;    ///< What follows the prefix in the names of the other tensors, optional ones included.
    /// What follows the prefix in the float weight's name. If empty, the layer's path is that name, and its prefix
    /// ends in an underscore, not a dot.
    std::string_view weight = "weight";
    /// Whether the tensor holds codes, if a config names this scheme. Some layers stay in float.
    bool (*holdsCodes)(const Layer& layer);
    /// Whether it is then of this scheme whatever any config says.
    bool (*isEvident)(const Layer& layer);
    /// Throws if a part is missing, if the config contradicts the shapes, or if only a config could settle the matter.
    /// Assign members that may throw one by one: GCC 12 destroys a nested braced member twice if a later one throws.
    Quantisation (*describe)(const Layer& layer);
    /// The name of the variant that the settings ask for, if we lack it; else empty. May be null.
    std::string (*lackedVariant)(const Settings& settings) = nullptr;
};

extern const CheckpointScheme kAwq;
extern const CheckpointScheme kGptq;
extern const CheckpointScheme kBitsAndBytes;
extern const CheckpointScheme kModelOpt;
extern const CheckpointScheme kCompressedTensors;
extern const CheckpointScheme kMlx;
extern const CheckpointScheme kBlockFp8;
extern const CheckpointScheme kGptOss;
extern const CheckpointScheme kQuanto;
extern const CheckpointScheme kTorchao;

/// With no config, the first that is evident is taken.
inline constexpr std::array kCheckpointSchemes{&kAwq, &kGptq,     &kBitsAndBytes, &kModelOpt, &kCompressedTensors,
                                               &kMlx, &kBlockFp8, &kGptOss,       &kQuanto,   &kTorchao};

/// Whether `word` is one of a list of words.
[[nodiscard]] bool isAmong(std::string_view word, std::string_view words);
/// `variant`, unless it is empty or among `known`.
[[nodiscard]] inline std::string unlessAmong(const std::string& variant, std::string_view known) {
    return isAmong(variant, known) ? "" : variant;
}

}  // namespace layoutscope::schemes
