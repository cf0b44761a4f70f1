#pragma once

#include <array>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/measure/measurement.h"
#include "core/analysis/statistics.h"
#include "core/threads/tile_access.h"
#include "core/view/packed_view.h"

namespace layoutscope {

/// In a comparison, the source is the reference and the result is the other tensor.
enum class Side { Source, Result };

inline constexpr std::array kSides{Side::Source, Side::Result};

[[nodiscard]] constexpr Side opposite(Side side) {
    return side == Side::Source ? Side::Result : Side::Source;
}

/// One T for each side.
template <typename T>
struct BothSides {
    T source;
    T result;

    [[nodiscard]] T& operator[](Side side) { return side == Side::Source ? source : result; }
    [[nodiscard]] const T& operator[](Side side) const { return side == Side::Source ? source : result; }

    friend bool operator==(const BothSides&, const BothSides&) = default;
};

/// One of two tensors that are compared.
struct ComparedTensor {
    Tensor tensor;
    /// Unless empty, the elements are not the file's own bytes, and this is what they were decoded from: "Q4_K".
    std::string decodedFrom;
    std::string absence;                ///< Why an empty tensor stands in.
    std::optional<ShownWeight> weight;  ///< Set if the elements are values of one.

    [[nodiscard]] static ComparedTensor absent(std::string why);
};

struct ComparedTensors {
    BothSides<ComparedTensor> sides;
    /// Empty if nothing links the two, and then their shapes may differ. Otherwise they have one logical shape.
    std::optional<Measurement> measurement;
    Rescale rescale;  ///< From the reference's units to the other's.

    /// From the other tensor to the reference's order and units.
    [[nodiscard]] Conversion decoding() const;
    /// Both in the reference's units. @pre They are linked.
    [[nodiscard]] BothSides<double> valuesAt(const Index& element) const;
};

/// The device's blocks, which are its two innermost axes, in memory order. Each has the host's slots of four elements:
/// the ends of its first row, and then of its last.
using MemoryPath = std::vector<std::array<std::int64_t, 4>>;

/// A conversion or a comparison, ready to be drawn. Immutable.
struct Scene {
    Conversion conversion;  ///< In a comparison, the one that would give the result's pane if nothing were wrong.
    BothSides<ShownBuffer> buffers;
    BothSides<std::vector<DeviceAxis>> axes;  ///< A plain side takes its names from the other.
    Side host = Side::Source;                 ///< The result, when a device dump is turned back to plain.
    Statistics sample;                        ///< Of the source: enough to colour it by.
    std::optional<ComparedTensors> compared;
    /// Set where the reference's colours would hide the other tensor, which then has its own.
    std::optional<Statistics> otherSample;
    bool isAligned = false;  ///< Both buffers are in the reference's order, so the panes are framed alike.
    BothSides<std::optional<ShownWeight>> weights;  ///< A cast of a quantised weight is no such weight any more.
    /// Samples of the weights' codes and scales: enough to colour them by.
    Statistics codes;
    double largestScale = 0;
    std::shared_ptr<const TileAccess> access;  ///< Null unless threads load the tensor from the device's layout.
    MemoryPath path;                           ///< Empty unless it was asked for.

    /// Whether each element of one side has a counterpart on the other.
    [[nodiscard]] bool isLinked() const { return !compared || compared->measurement; }
    /// Whose codes and scales the panes can be coloured by: the result's, or else the source's. Null if neither has
    /// any.
    [[nodiscard]] const ShownWeight* colouredWeight() const;
    /// One quantised weight, beside its stored bytes.
    [[nodiscard]] bool showsPacking() const { return !compared && buffers.result.packed; }
    /// The device's pane holds the threads' registers in place of its memory.
    [[nodiscard]] bool showsRegisters() const { return buffers[opposite(host)].threads.has_value(); }
    /// Whether the side's elements are worked out from what its file holds.
    [[nodiscard]] bool isDecoded(Side side) const;
    /// "Host" and "Device", "Weight" and "Stored", or "Reference" and "Other".
    [[nodiscard]] std::string_view titleOf(Side side) const;
    /// Above its pane: the title, or "Tile" and "Registers".
    [[nodiscard]] std::string_view headingOf(Side side) const;
    /// What addresses are told in. A comparison may draw a side in another layout, and threads draw it as registers.
    [[nodiscard]] const Layout& storedLayout(Side side) const;
    /// Empty for the result of a conversion, which is dense, and for packed cells.
    [[nodiscard]] std::optional<StoredArray> storedArray(Side side) const;
    /// "float16" or "Q4_K".
    [[nodiscard]] std::string storageOf(Side side) const;
    /// Of the logical axes, as the device's layout has them.
    [[nodiscard]] std::vector<std::string> axisNames() const;
};

/// Converts what an ordinary tensor needs, or the start of a huge one. `fill` is the text that the conversion's fill
/// came from: the source's own padding is held to it too. Throws what Converter throws.
[[nodiscard]] Scene makeScene(const Conversion& conversion, const Converter& converter, std::string_view fill = {},
                              const std::stop_token& stop = {});

/// The scene of a conversion whose source is the values of `weight`.
[[nodiscard]] Scene withWeight(Scene scene, const std::shared_ptr<const Quantised>& weight);

/// A weight's values beside its stored bytes.
[[nodiscard]] Scene makeScene(const Tensor& values, const std::shared_ptr<const Quantised>& weight,
                              const std::stop_token& stop = {});

/// The reference in logical order, beside the other tensor decoded or `asStored`, which for quantised weights means
/// their bytes. Two that nothing links are both in their own order.
[[nodiscard]] Scene makeScene(const ComparedTensors& compared, bool asStored, const std::stop_token& stop = {});

}  // namespace layoutscope
