// A thread-value layout maps (thread, value) to a column-major position in a tile. The tile's shape is in the text only
// when a whole atom or tiled copy was printed.

#include <algorithm>
#include <array>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/pasted/cute_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/threads/register_table.h"

namespace layoutscope {
namespace {

struct PrintedLabel {
    std::string_view cpp;
    std::string_view dsl;
    /// An MMA operand's two axes among M, N and K. Otherwise both are 0.
    int rowAxis = 0;
    int columnAxis = 0;
};

/// The first that the text has, and that suits the shape, is taken.
constexpr auto kLayoutLabels = std::to_array<PrintedLabel>({{"TiledLayout_TV:", "TV Layout tiled:"},
                                                            {"LayoutA_TV:", "TV Layout A:", 0, 2},
                                                            {"LayoutB_TV:", "TV Layout B:", 1, 2},
                                                            {"LayoutC_TV:", "TV Layout C:", 0, 1},
                                                            {"ValLayoutDst:", "TV Layout Dst:"},
                                                            {"ValLayoutSrc:", "TV Layout Src:"}});

/// At what follows the label, if the text has it.
std::optional<TextScanner> afterLabel(std::string_view text, const PrintedLabel& label) {
    for (const std::string_view spelling : {label.cpp, label.dsl}) {
        if (const std::size_t at = text.find(spelling); at != std::string_view::npos)
            return TextScanner(text, "layout", at + spelling.size());
    }
    return std::nullopt;
}

struct ThreadValueLayout {
    CuteLayout layout;
    std::optional<Shape> tile;
    std::string_view label;
    bool isCopy = false;  ///< A tiled copy repeats over a larger tensor.

    [[nodiscard]] bool suits(const Shape& shape) const {
        if (!tile || !isCopy) return tile.value_or(shape) == shape;
        const auto divides = [](std::int64_t part, std::int64_t whole) { return whole % part == 0; };
        return tile->size() <= shape.size() && std::equal(tile->begin(), tile->end(), shape.begin(), divides);
    }
};

std::optional<Shape> tileOf(std::string_view text, const PrintedLabel& label) {
    if (&label == &kLayoutLabels.front()) {
        std::optional<TextScanner> tiler = afterLabel(text, {"Tiler_MN:", "Tiler MN:"});
        return tiler ? std::optional(readCuteShape(*tiler)) : std::nullopt;
    }
    std::optional<TextScanner> scanner = afterLabel(text, {"Shape_MNK:", "Shape MNK:"});
    if (!scanner || label.rowAxis == label.columnAxis) return std::nullopt;
    const std::size_t begin = scanner->skipSpace();
    const Shape mnk = readCuteShape(*scanner);
    if (mnk.size() != 3) throw LayoutError("expected three sizes: M, N and K", scanner->since(begin));
    return Shape{mnk[label.rowAxis], mnk[label.columnAxis]};
}

/// Never empty.
std::vector<ThreadValueLayout> threadValueLayoutsIn(std::string_view text) {
    std::vector<ThreadValueLayout> found;
    for (const PrintedLabel& label : kLayoutLabels) {
        std::optional<TextScanner> scanner = afterLabel(text, label);
        if (!scanner) continue;
        ThreadValueLayout& added = found.emplace_back();
        added.layout = readCute(*scanner).layout;
        added.tile = tileOf(text, label);
        added.label = text.find(label.cpp) == std::string_view::npos ? label.dsl : label.cpp;
        added.label.remove_suffix(1);
        added.isCopy = &label == &kLayoutLabels.front();
        if (added.isCopy) break;  // The rest is its atom.
    }
    if (!found.empty()) return found;
    found.emplace_back().layout = readWholeCute(text).layout;
    return found;
}

/// From a copy atom's `ValueType: 16b` or `Value type: f16`.
StatedTensor valueTypeOf(std::string_view text) {
    std::optional<TextScanner> scanner = afterLabel(text, {"ValueType:", "Value type:"});
    if (!scanner) return {};
    const std::string_view type = scanner->word();
    return {.dtype = compilerDType(type), .elementBits = compilerTypeBits(type)};
}

}  // namespace

bool isCuteThreads(std::string_view text) {
    return isCuteText(text) || std::ranges::any_of(kLayoutLabels, [&](const PrintedLabel& label) {
               return afterLabel(text, label).has_value();
           });
}

StatedTensor statedByCuteThreads(std::string_view text) {
    StatedTensor stated = valueTypeOf(text);
    stated.shape = threadValueLayoutsIn(text).front().tile;
    return stated;
}

bool copiesMatrices(std::string_view text) {
    if (!afterLabel(text, kLayoutLabels.front())) return false;
    const std::int64_t bits = valueTypeOf(text).elementBits;
    // On one side of such an atom, each lane of a warp gives a row of 16 bytes.
    return std::ranges::any_of(std::span(kLayoutLabels).last(2), [&](const PrintedLabel& side) {
        std::optional<TextScanner> scanner = afterLabel(text, side);
        if (!scanner || bits == 0 || bits > 128) return false;
        const CuteLayout atom = readCute(*scanner).layout;
        const std::int64_t row = 128 / bits;
        return atom.shape() == Shape{32, row} && atom.offsetOf({1, 0}) == row && atom.offsetOf({0, row - 1}) == row - 1;
    });
}

RegisterTable readCuteThreads(std::string_view text, const Shape& shape) {
    const std::vector<ThreadValueLayout> all = threadValueLayoutsIn(text);
    const auto chosen = std::ranges::find_if(all, [&](const ThreadValueLayout& each) { return each.suits(shape); });
    if (chosen == all.end())
        fail("{} is for the shape {}, but the tile is {}", all[0].label, shapeText(all[0].tile.value_or(shape)),
             shapeText(shape));
    CuteLayout layout = chosen->layout;
    for (const CuteLayout::Mode& mode : layout.modes) {
        if (std::ranges::count(mode, CuteText::kUnknown, &CuteLayout::Leaf::extent) > 0)
            fail("a ? is only known at run time; write its value");
    }
    // Every mode after the first counts values.
    CuteLayout::Mode values;
    for (auto mode = layout.modes.begin() + 1; mode != layout.modes.end(); ++mode)
        values.insert(values.end(), mode->begin(), mode->end());
    layout.modes.resize(1);
    layout.modes.push_back(std::move(values));

    const Shape counts = layout.shape();
    RegisterTable table = emptyRegisterTable(counts[0], counts[1]);
    const Shape tile = chosen->tile.value_or(shape);
    const Shape reversed(tile.rbegin(), tile.rend());
    const std::int64_t elements = elementCount(tile);
    for (std::int64_t at = 0; at < std::ssize(table.elements); ++at) {
        const std::int64_t position = layout.offsetOf({at / counts[1], at % counts[1]});
        if (position < 0 || position >= elements) {
            fail("value {} of thread {} is at position {}, but the tile {} has {} elements", at % counts[1],
                 at / counts[1], position, shapeText(tile), elements);
        }
        Index index = unflatten(reversed, position);
        std::ranges::reverse(index);
        table.elements[at] = static_cast<std::int32_t>(flatten(tile, index));
    }
    if (tile != shape) table = repeatedOver(table, tile, shape);
    if (chosen->isCopy && text.find(chosen->label) != text.rfind(chosen->label))
        table.notes.emplace_back("the text has several tiled copies, and the first is taken");
    if (all.size() > 1) {
        table.notes.push_back(
            fmt::format("the text has {} layouts, and {} is taken. For another, paste only its line and the shape's",
                        all.size(), chosen->label));
    }
    if (text.find("ThrLayoutVMNK") != std::string_view::npos || text.find("Thr Layout VMNK") != std::string_view::npos)
        table.notes.emplace_back("this shows one atom of the tiled MMA; for all its threads, print its tiled layout");
    return table;
}

}  // namespace layoutscope
