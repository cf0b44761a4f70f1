#pragma once

// What the functions that run ONNX's operators share.

#include <numeric>

#include "core/analysis/audit/held_array.h"
#include "core/base/fail.h"
#include "core/io/graph.h"

namespace layoutscope::auditing {

using Integers = std::vector<std::int64_t>;

inline HeldArray vectorOf(const std::vector<double>& numbers, bool isWhole = true) {
    HeldArray array({std::ssize(numbers)}, isWhole);
    array.values.assign(numbers.begin(), numbers.end());
    return array;
}

inline Integers firstIntegers(std::int64_t count) {
    Integers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

/// An operator with its inputs.
struct OperatorCall {
    [[nodiscard]] bool has(std::size_t place) const { return place < inputs.size() && inputs[place] != nullptr; }
    [[nodiscard]] const HeldArray& operator[](std::size_t place) const {
        if (!has(place)) fail("an input is missing");
        return *inputs[place];
    }
    [[nodiscard]] double number(std::string_view name, double whenAbsent) const {
        const auto found = settings.find(name);
        // A writer may leave a zero out.
        return found == settings.end() ? whenAbsent : found->second.empty() ? 0 : found->second[0];
    }
    [[nodiscard]] std::int64_t integer(std::string_view name, double whenAbsent) const {
        return vectorOf({number(name, whenAbsent)}).integers()[0];
    }
    /// Later versions of ONNX take as an input what earlier ones had as an attribute.
    [[nodiscard]] Integers list(std::size_t place, std::string_view name = "") const {
        const auto found = settings.find(name);
        return has(place)                ? inputs[place]->integers()
               : found == settings.end() ? Integers{}
                                         : vectorOf(found->second).integers();
    }
    [[nodiscard]] double scalar(std::size_t place) const {
        if ((*this)[place].isHollow) fail("its values are not known");
        return reshaped((*this)[place], {}).values[0];
    }
    /// Whether a setting has that text. `isUsual` counts if it has none.
    [[nodiscard]] bool says(const std::string& name, const std::string& text, bool isUsual = false) const {
        return settings.contains(name) ? settings.contains(name + "=" + text) : isUsual;
    }

    const OperatorSettings& settings;
    std::span<const HeldArray* const> inputs;
    std::size_t output = 0;  ///< The result that is wanted.
    std::size_t outputs = 1;
};

// These are in spatial_operators.cpp.

/// Of a convolution or a pooling. The result is hollow, unless it is a filter for one place at a time.
[[nodiscard]] HeldArray runWindows(const OperatorCall& call);
[[nodiscard]] HeldArray runPad(const OperatorCall& call);
[[nodiscard]] HeldArray runResize(const OperatorCall& call);

}  // namespace layoutscope::auditing
