#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/audit/name_pattern.h"
#include "core/values/formula.h"

namespace layoutscope::auditing {

/// Which tensor becomes which, and how. With several names on one side, the other side's one tensor is those, joined.
struct Rule {
    std::vector<NamePattern> reference;
    std::vector<NamePattern> other;    ///< Empty for a tensor that is to stay unpaired.
    std::vector<std::string> layouts;  ///< One for each of count(). `{x}` stands for a size or a part of the name.
    std::size_t axis = 0;              ///< Of the joined tensor.
    /// A blank that numbers tensors of the reference, which the other's one tensor stacks along a new first axis.
    std::string stack;
    std::int64_t spareRows = 0;  ///< So many of the reference's last rows may be left out.

    [[nodiscard]] std::size_t count() const { return std::max(reference.size(), other.size()); }
    [[nodiscard]] const NamePattern& referenceAt(std::size_t i) const {
        return reference[reference.size() > 1 ? i : 0];
    }
    [[nodiscard]] const NamePattern& otherAt(std::size_t i) const { return other[other.size() > 1 ? i : 0]; }
};

/// What a converter computes from a tensor of the reference, before any Rule applies.
struct ValueRule {
    NamePattern reference;
    std::vector<Formula>
        formulas;  ///< Of `x`, the sizes, and the names below. Several are joined along the first axis.
    std::map<std::string, NamePattern> with;
    std::map<std::string, NamePattern> beside;  ///< As `with`, but they still need partners.
    std::map<std::string, NamePattern> withOther;
    std::string shape;   ///< Empty if it stays.
    std::string parts;   ///< The proportions of parts whose rows lie interleaved, and are sorted first. Empty if none.
    std::string groups;  ///< How often those parts recur. If empty, as often as their proportions allow.
    std::int64_t firstRow = 0;  ///< Those before it are dropped.
    std::string rowOrder;       ///< A layout for the rows after the kept ones, as a vector. Empty if they stay.
    std::string keptRows;
    std::vector<std::string> modelTypes;  ///< If any, the config's "model_type" must be one of them.
    bool ifShown = false;   ///< It applies only where the other side holds the result, or holds that of its siblings.
    bool allAlike = false;  ///< It then applies to those that the other side holds unchanged, too.
    /// Numbers that the model's code sets, each to one of these values throughout.
    std::map<std::string, std::vector<float>> choices;
};

/// A layer whose result is scaled, and then perhaps shifted, by tensors that a graph may merge with the layer's own.
struct ScaledLayer {
    std::vector<NamePattern> layers;  ///< Any of these, without `.weight`.
    std::vector<NamePattern> scales;  ///< Any of these.
    std::optional<NamePattern> shift;
};

/// An activation that a model's code applies after a layer, whatever its config says.
struct FixedActivation {
    std::vector<NamePattern> layers;      ///< Any of these, without `.weight`.
    std::string function;                 ///< As a config.json would name it.
    std::vector<std::string> modelTypes;  ///< As in ValueRule.
};

/// What a table is looked up by, which a graph for one size may have done in advance.
enum class TableKind {
    Rows,              ///< Positions or token types.
    Buckets,           ///< Buckets of distances, as in T5.
    Window,            ///< Offsets in a square window, as in Swin.
    UnsignedWindow,    ///< Those with no signs, as in LeViT.
    ContinuousWindow,  ///< It is the last layer of a network that makes a Window's table, as in SwinV2.
    Fourier            ///< It is a layer that reads sines and cosines of a picture's places, as in XCiT.
};

/// A number that layouts use: that of the first metadata key that a file has, or else the fixed one.
struct Size {
    std::vector<NamePattern> keys;
    std::optional<std::int64_t> fixed;
};

/// Where a config.json keeps a value of a GGUF file's metadata.
struct Setting {
    std::vector<std::string> configKeys;         ///< The first that is there counts.
    std::string whenAbsent;                      ///< What a runtime assumes; empty if that need not be checked.
    std::map<std::string, std::string> aliases;  ///< Other words for a value.
    /// GGUF keys that must each have one of these values, or else nothing is assumed.
    std::map<std::string, std::vector<std::string>> assumedIf;
    /// Where sound conversions differ in it too, so that a difference does not fail.
    enum class Noted { Never, ToGguf, Always };
    Noted noted = Noted::Never;
};

/// What a converter is meant to do to a checkpoint.
struct Convention {
    std::string name;
    std::string summary;
    bool exactNames = false;  ///< A tensor under another name than its rule's is wrong, even with the right values.
    std::optional<double> epsilon;  ///< Of the BatchNorms of the checkpoint that was converted.
    std::map<std::string, Size> sizes;
    std::vector<NamePattern> ignored;  ///< Tensors of the reference that need no partner.
    std::vector<Rule> rules;
    std::vector<ValueRule> values;
    std::vector<NamePattern> idle;        ///< Tensors that the model never runs, so that a graph may lack them.
    std::vector<NamePattern> idleIfZero;  ///< Those that a graph may lack if they are all zero.
    std::vector<ScaledLayer> scaledLayers;
    std::vector<FixedActivation> activations;
    std::vector<std::pair<NamePattern, TableKind>> tables;
    std::map<std::string, Setting> settings;  ///< By the metadata's key, less the architecture.
    /// Each GGUF architecture that it knows names the blocks that set it apart from the rules above.
    std::map<std::string, std::vector<std::string>> architectures;
    std::vector<Convention> blocks;

    [[nodiscard]] bool ignores(const std::string& tensor) const;
    [[nodiscard]] std::optional<TableKind> tableKindOf(const std::string& stored) const;
    /// Puts the other's idle tensors, scaled layers, activations and tables before its own.
    void addGraphKeysOf(const Convention& other);
    /// With that architecture's blocks worked in. An earlier block's rule replaces later ones for the same names.
    [[nodiscard]] Convention forArchitecture(const std::string& architecture) const;
    /// For that file's architecture. If it is an adapter, the rules are then about the two matrices of each layer.
    [[nodiscard]] Convention forFile(const Listing& listing) const;
};

[[nodiscard]] bool matchesAny(const std::vector<NamePattern>& patterns, const std::string& name);

[[nodiscard]] const std::vector<Convention>& shippedConventions();
/// Without the cost of parsing them.
[[nodiscard]] std::vector<std::string> shippedConventionNames();
/// The shipped one that knows GGUF's architectures.
[[nodiscard]] const Convention& ggufConvention();
/// What exporters do to the usual models. It has no rules for names, so it is none to expect.
[[nodiscard]] const Convention& exportConvention();
/// A shipped one by its name, or else a file. Throws an Error that names the file and the rule at fault.
[[nodiscard]] Convention loadConvention(const std::string& nameOrPath);
[[nodiscard]] Convention parseConvention(std::string name, std::string_view json);
/// JSON with a rule on each line. Sizes are left out, so the layouts must not use any.
[[nodiscard]] std::string conventionText(const Convention& convention);

[[nodiscard]] bool isGgufAdapter(const Listing& listing);
/// Of a GGUF file; empty for any other.
[[nodiscard]] std::string architectureOf(const Listing& listing);
/// From the other's metadata, and failing that from the reference's.
[[nodiscard]] Captures sizesOf(const Convention& convention, const Listing& reference, const Listing& other);
/// The text with each `{x}` filled in. Throws if a size is missing.
[[nodiscard]] std::string withSizes(std::string text, const Captures& sizes);

/// Finds the rules that could be about a name, without trying each of the thousands that a saved audit has.
class RuleIndex {
public:
    /// `convention` must outlive the index. Rules that are not `wanted` are never found.
    explicit RuleIndex(const Convention& convention, const std::function<bool(const Rule&)>& wanted = {});

    /// In the convention's order.
    [[nodiscard]] std::vector<const Rule*> rulesFor(const std::string& referenceName) const;

private:
    std::multimap<std::string, const Rule*> m_byName;
    std::vector<const Rule*> m_withBlanks;
};

}  // namespace layoutscope::auditing
