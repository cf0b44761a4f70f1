#include "core/teach/other_names.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/layout/description.h"
#include "core/layout/pasted.h"
#include "core/layout/stage.h"

namespace layoutscope {
namespace {

/// The tag that the layout's splits and their order suggest. Empty if it has no blocks.
std::string suggestedTag(const Layout& layout) {
    const auto* step = std::get_if<Rearrangement>(&layout.stages().front().step);
    std::string letters = join(logicalAxisNames(layout), "");
    if (letters != "nchw" && letters != "ncdhw") letters = "abcdefghijkl";
    if (step == nullptr || layout.stages().size() > 1 || step->inputs.size() > letters.size()) return {};
    std::string tag;
    for (const Placement& placement : step->placements) {
        for (std::size_t axis = 0; axis < step->inputs.size(); ++axis) {
            const std::vector<int>& factors = step->inputs[axis];
            if (std::ranges::count(factors, placement.factor) == 0) continue;
            if (placement.factor != factors.front()) tag += std::to_string(step->factors[placement.factor].extent);
            const bool isBlocked = placement.factor == factors.front() && factors.size() > 1;
            tag += isBlocked ? static_cast<char>(letters[axis] - 'a' + 'A') : letters[axis];
        }
    }
    return std::ranges::any_of(tag, isDigit) ? tag : "";
}

bool means(const std::string& tag, const Layout& layout, DType dtype) {
    try {
        return sameBytes(layout, Layout::make(tag, layout.shape(), dtype));
    } catch (const Error&) {
        return false;  // A diagonal, for one, suggests something that is no tag.
    }
}

}  // namespace

std::vector<std::string> otherNames(const Layout& layout, DType dtype) {
    std::vector<std::string> names = equivalentNames(layout, dtype);
    const std::string tag = suggestedTag(layout);
    if (!tag.empty() && tag != layout.text() && means(tag, layout, dtype))
        names.insert(names.begin(), tag + " (oneDNN)");
    return names;
}

std::string briefTextOf(const Layout& layout) {
    constexpr std::size_t kMostBytes = 120;
    const std::string& text = layout.text();
    const bool isLong = text.size() > kMostBytes || text.find('\n') != std::string::npos;
    return isLong && isPasted(text) ? "the " + shortNameOf(layout) + " layout" : text;
}

}  // namespace layoutscope
