#pragma once

// Quantised weights in the panes: their stored bytes as a buffer, and their codes and scales as numbers to colour by.

#include "core/layout/description.h"
#include "core/values/quantised.h"
#include "core/view/shown_buffer.h"

namespace layoutscope {

/// The quantised weight that a side's elements are decoded from.
struct ShownWeight {
    std::shared_ptr<const Quantised> quantised;
    Layout order;  ///< Gives each element its position in the weight.
};

/// The cells of the weight's Packing. Those that hold no part of a code count as padding.
[[nodiscard]] ShownBuffer packedBufferOf(const ShownWeight& weight, const std::stop_token& stop = {});
/// Each is made from the logical axis that changes along it. @pre The buffer is packed.
[[nodiscard]] std::vector<DeviceAxis> packedAxesOf(const ShownBuffer& buffer);

/// Sets DeviceAxis::blocks, as far as the weight's blocks follow these axes of the elements in logical order.
void markBlocks(std::vector<DeviceAxis>& axes, const ShownWeight& weight);

/// `numbers` has one for each slot of `order`. Gives each slot of `buffer` that of its element.
[[nodiscard]] ShownBuffer spreadOver(const ShownBuffer& buffer, const Values& numbers, const Layout& order);

/// "(11 − 8) × 0.0123 = 0.0369", after a line for the level if a code book gives it.
[[nodiscard]] std::vector<std::string> arithmeticOf(const QuantisedElement& element);
/// "byte 1,234, bits 4–7", a line for each place that has bits of the code.
[[nodiscard]] std::vector<std::string> placesOf(const QuantisedElement& element);

}  // namespace layoutscope
