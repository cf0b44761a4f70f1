#pragma once

// How settings become a comparison, change within one, and leave it.

#include "core/session/shown.h"
#include "core/session/tensor_tree.h"

namespace layoutscope {

/// A tensor of an open file as the user describes it; with no name, all of a file that has several.
struct ChosenInput {
    std::shared_ptr<const Listing> listing;
    InputDescription description;

    [[nodiscard]] bool isCheckpoint() const { return listing->tensors.size() > 1 && description.tensor.empty(); }
    /// "out.bin", or "model.gguf: output.weight". `open` are the files to tell it from.
    [[nodiscard]] std::string title(const Listings& open) const;
};

/// The open files and then their tensors, as far as their titles contain `query` in any letter case. At most 200.
[[nodiscard]] std::vector<ChosenInput> inputsMatching(const Listings& open, std::string_view query);

/// Whether, of two files that came together, the later is the reference: it is not bare bytes, or is named like one.
[[nodiscard]] bool laterIsReference(const ChosenInput& earlier, const ChosenInput& later);

/// A checkpoint on either side is audited, and two runs are traced, unless a side has been described; its tensor of the
/// same name, or else its first, then stands for it. Only the backend and the target of `base` stay, and what it
/// expects of an audit.
[[nodiscard]] Settings comparing(const Settings& base, ChosenInput reference, ChosenInput other);

/// Two files that are not open yet, with a model's folder standing for its weights.
[[nodiscard]] Settings askingToCompare(const std::filesystem::path& reference, const std::filesystem::path& other);
/// For such settings once they are open: a convention asks for an audit. Any flag that describes one asks for two
/// tensors, or is for the bare dumps of two runs.
[[nodiscard]] Settings comparingAsAsked(const Settings& asked, const Sources& sources);

/// The input on one side; without a comparison, the only one. Of an audit, the tensor of the pair that is shown.
[[nodiscard]] ChosenInput inputOn(Side side, const Settings& settings, const Sources& sources);
/// Compares `input`, on that side, with what is on the other. Without a comparison, likeness to a reference decides the
/// sides. Bare bytes take over what was typed for those that they replace. @pre The settings have no probe.
[[nodiscard]] Settings withInput(const Settings& settings, const Sources& sources, Side side, ChosenInput input);

/// What a comparison is of: "host.npy and device.bin", or the pair's title. `open` is as above.
[[nodiscard]] std::string subjectOf(const Shown& shown, const Listings& open);

/// What a field that was left empty stands for in the comparison that is shown.
[[nodiscard]] std::string shownText(const Shown& shown, Field field, Side side);

/// With the conversion of `base` as what the packer is meant to do, and no outputs yet.
[[nodiscard]] Settings probing(const Settings& base, const Conversion& conversion);
/// Outputs of the last shape are dropped.
[[nodiscard]] Settings withProbeShape(Settings settings, const std::string& shape);
/// Numbers in the names give the order. @pre The settings compare with a probe, and there are outputs.
[[nodiscard]] Settings withOutputs(Settings settings, std::vector<std::filesystem::path> outputs);

/// A reading that was only found does not go along, or it would pass for the truth. @pre Two files are compared.
[[nodiscard]] Settings swapped(Settings settings);
/// Audits under that convention, which may be empty; with none at all, traces two runs. @pre The settings list pairs.
[[nodiscard]] Settings expecting(Settings settings, const std::optional<std::string>& convention);
/// What was typed for a pair is kept for when it is shown again.
[[nodiscard]] Settings withPair(Settings settings, const PairRow& row);
/// It replaces any earlier one for either tensor, and becomes the pair that is shown.
[[nodiscard]] Settings withHandPair(Settings settings, const HandPair& pair);
/// The reference alone; for a probe, its shape.
[[nodiscard]] Settings withoutComparison(const Settings& settings);

}  // namespace layoutscope
