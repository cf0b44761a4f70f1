#pragma once

// Converters spell one activation in many ways, and fuse it into other operators. So it is known by what it makes of a
// row of test values.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/io/elementwise.h"

namespace layoutscope::auditing {

/// A function of one number, give or take a scale and a shift of its result, which a converter may move elsewhere.
class Activation {
public:
    static constexpr std::size_t kSampleCount = 65;
    using Samples = std::array<double, kSampleCount>;

    /// The test values, from -8 to 8.
    [[nodiscard]] static Samples inputs();
    /// From what it makes of them. Empty if that is constant or not finite.
    [[nodiscard]] static std::optional<Activation> giving(Samples results);
    /// Of `outer` after `inner`. @pre That is finite, and not constant.
    [[nodiscard]] static Activation of(const Elementwise& inner, const Elementwise& outer = elementwiseNamed("add"));
    /// By its name in a config.json. Empty if that is not known.
    [[nodiscard]] static std::optional<Activation> named(std::string_view name);

    /// A GELU is like its approximation by tanh, but not like the one by a sigmoid.
    [[nodiscard]] bool isLike(const Activation& other) const;
    [[nodiscard]] bool isLinear() const;
    /// What its result is multiplied by, beside that of a like one.
    [[nodiscard]] double gainOver(const Activation& other) const { return m_scale / other.m_scale; }
    /// The one with a name that it is like, as a model's code applies that. Empty if there is none.
    [[nodiscard]] std::optional<Activation> usual() const;
    /// "a GELU", or "missing".
    [[nodiscard]] std::string text() const;

    /// A scale or a shift before it may have gone into the layer, so it also counts as what it is with them. The last
    /// variant that has a name gives the text.
    void addVariant(const Activation& variant);

    /// The lowest limit of a clamp that the range of its result's codes may stand for, if it is linear and quantised.
    enum class HiddenClamp { None, BelowZero, Any };
    HiddenClamp hiddenClamp = HiddenClamp::None;
    std::optional<int> half;  ///< Of a fused gate and `up`: the one that it acts on, if the graph shows that.

private:
    /// Its limits, if it is a straight line between two.
    [[nodiscard]] std::optional<std::array<double, 2>> asClamp() const;
    [[nodiscard]] bool mayHide(const Activation& other) const;
    [[nodiscard]] std::string name() const;

    std::vector<Samples> m_variants;  ///< Each is 0 at 0, and at most 1 in size.
    double m_scale = 1;               ///< What the first was divided by.
};

}  // namespace layoutscope::auditing
