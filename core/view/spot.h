#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/view/scene.h"

namespace layoutscope {

/// One slot of one side.
struct Spot {
    Side side = Side::Source;
    std::int64_t slot = 0;

    friend bool operator==(const Spot&, const Spot&) = default;
};

/// Empty in registers, if no thread holds the element.
[[nodiscard]] std::optional<Spot> spotOn(const Scene& scene, Side side, const Index& element);

/// The slot for a row-major position in the logical shape: the source's, unless that shows registers.
[[nodiscard]] Spot spotOfElement(const Scene& scene, std::int64_t position);

/// Where a slot of Scene::storedLayout() is drawn. Empty for padding that the pane leaves out.
[[nodiscard]] std::optional<Spot> spotOfStoredSlot(const Scene& scene, Side side, std::int64_t slot);

/// Where the other side keeps the element in a spot. Empty for padding, and if the sides are not linked.
[[nodiscard]] std::optional<Spot> counterpartOf(const Scene& scene, Spot spot);

/// As the side is stored, however it is drawn.
struct SlotDetails {
    Index index;
    std::int64_t slot = 0;
    std::int64_t byteOffset = 0;  ///< From the tensor's first element, through the file's strides if it has any.
    std::optional<int> nibble;    ///< Of a packed 4-bit element: 0 is the low half of its byte.
    std::uint64_t bits = 0;
    DType dtype = DType::UInt8;
    bool isDecoded = false;  ///< The file holds codes, so the bits and the byte offset are not its own.
};

/// Throws what inspect() throws. @pre The spot is no empty register.
[[nodiscard]] SlotDetails detailsOf(const Scene& scene, Spot spot);

/// All there is to say about one spot.
struct Inspection {
    std::optional<Index> element;                   ///< The logical index; empty for padding.
    BothSides<std::optional<SlotDetails>> details;  ///< Padding has them on its own side only.
    std::string note;                               ///< Why the slot is padding or a copy.
    bool dirty = false;                             ///< Padding that is not the fill.
    std::vector<std::string> formula;               ///< From the code to the value, and from the index to the slot.
    std::optional<double> castError;                ///< The result minus x·scale + bias, where both are finite.
    std::optional<double> unscaled;  ///< A compared value in the reference's units, which its error then has too.
    std::optional<QuantisedElement> quantised;  ///< Of the spot's side if that is quantised, or else of the other.
    Side quantisedSide = Side::Result;
    BothSides<std::optional<double>> decoded;  ///< The element's value on each side that is quantised.
};

/// Throws if a piece of a huge tensor has to be converted, and that fails.
[[nodiscard]] Inspection inspect(const Scene& scene, Spot spot);

/// Neighbouring bits of an element with one meaning.
struct BitField {
    std::string name;  ///< "sign", "exponent", "fraction", "value" or "code".
    std::string digits;

    friend bool operator==(const BitField&, const BitField&) = default;
};

/// Most significant first.
[[nodiscard]] std::vector<BitField> splitBits(std::uint64_t bits, DType dtype);
/// The byte that holds a code. The fields around the code have no name.
[[nodiscard]] std::vector<BitField> splitBits(const CodeBits& place);

}  // namespace layoutscope
