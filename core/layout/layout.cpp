#include "core/layout/layout.h"

#include <algorithm>
#include <array>

#include "core/base/fail.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/border.h"
#include "core/layout/chain.h"
#include "core/layout/named_layout.h"
#include "core/layout/pasted.h"
#include "core/layout/pasted/surroundings.h"
#include "core/layout/pattern_parser.h"
#include "core/layout/rearrangement.h"
#include "core/layout/strides.h"

namespace layoutscope {
namespace {

constexpr std::size_t kMaxStages = 64;

/// Turns text into stages. Names, tags and pasted layouts expand to more text, which is read the same way.
class ChainBuilder {
public:
    ChainBuilder(const Shape& shape, DType dtype) : m_axes{shape, defaultAxisNames(shape.size())}, m_dtype(dtype) {}

    /// Throws a LayoutError that points into `text`.
    void addChain(std::string_view text, int depth) {
        for (const std::string_view piece : stageTexts(text)) {
            const auto begin = static_cast<std::size_t>(piece.data() - text.data());
            try {
                addPiece(piece, depth);
            } catch (const LayoutError& error) {
                throw LayoutError(error.what(), {begin + error.where().begin, error.where().length});
            } catch (const Error& error) {
                throw LayoutError(error.what(), {begin, piece.size()});
            }
        }
    }

    std::vector<Stage> takeStages() { return std::move(m_stages); }

private:
    void addPiece(std::string_view text, int depth) {
        if (text.empty()) fail("expected a layout: a name such as NHWC, a tag such as nChw16c, or a pattern");
        if (depth == kMaxNesting) fail("layouts name each other more than {} levels deep", kMaxNesting);
        if (isPasted(text)) {
            Expansion expansion = expandPasted(text, m_axes.shape, m_dtype);
            addExpansion("the layout", expansion.chain, depth);
            m_stages.back().notes = std::move(expansion.notes);
        } else if (hasArrow(text)) {
            add(makeRearrangement(text, m_axes));
        } else if (isStrides(text)) {
            add(makeStrides(text, m_axes));
        } else if (const NamedStage request = parseNamedStage(text); isBorderName(request.name)) {
            add(makeBorder(request, m_axes));
        } else {
            addExpansion(request.name, expandName(request, m_axes.shape, m_dtype), depth);
        }
    }

    /// The user did not type `expansion`, so a fault in it is laid at the name's door.
    void addExpansion(std::string_view name, const std::string& expansion, int depth) {
        try {
            addChain(expansion, depth + 1);
        } catch (const LayoutError& error) {
            if (depth > 0) throw Error(error.what());
            fail("{} does not fit: {}", name, error.what());
        }
    }

    void add(Stage stage) {
        if (m_stages.size() == kMaxStages) fail("a layout may have {} stages", kMaxStages);
        const Shape& shape = stage.output.shape;
        if (shape.size() > kMaxDeviceRank)
            fail("the result has {} axes; the limit is {}", shape.size(), kMaxDeviceRank);
        static_cast<void>(elementCount(shape));
        // Otherwise the way back from a shared slot could end in padding, and miss an element.
        if (stage.sharesSlots() && !m_stages.empty() &&
            (elementCount(m_axes.shape) != elementCount(m_stages.front().input.shape) ||
             std::ranges::any_of(m_stages, &Stage::sharesSlots))) {
            fail("strides that give elements the same slot cannot follow padding, or other such strides");
        }
        m_axes = stage.output;
        m_stages.push_back(std::move(stage));
    }

    Axes m_axes;
    DType m_dtype;
    std::vector<Stage> m_stages;
};

}  // namespace

struct Layout::Data {
    std::string text;
    std::vector<Stage> stages;
    std::int64_t elementCount = 0;
    std::int64_t slotCount = 0;
    std::int64_t filledCount = 0;

    Data(std::string_view layoutText, const Shape& shape, DType dtype, std::size_t maxRank)
        : text(trim(layoutText)), elementCount(layoutscope::elementCount(shape)) {
        if (shape.size() > maxRank)
            fail("the shape {} has {} axes; the limit is {}", shapeText(shape), shape.size(), maxRank);
        ChainBuilder builder(shape, dtype);
        builder.addChain(layoutText, 0);
        stages = builder.takeStages();
        slotCount = layoutscope::elementCount(stages.back().output.shape);
        try {
            filledCount = countFilled(stages);
        } catch (const Error& error) {
            throw LayoutError(error.what(), {0, layoutText.size()});
        }
    }

    /// Each thread keeps its last few, since parsing takes longer than converting a small tensor.
    static std::shared_ptr<const Data> of(std::string_view text, const Shape& shape, DType dtype, std::size_t maxRank) {
        struct Recent {
            std::shared_ptr<const Data> data;
            DType dtype = DType::UInt8;
        };
        thread_local std::array<Recent, 4> recent;
        const auto found = std::ranges::find_if(recent, [&](const Recent& each) {
            return each.data && each.dtype == dtype && each.data->text == text &&
                   each.data->stages.front().input.shape == shape;
        });
        if (found != recent.end() && shape.size() <= maxRank) return found->data;
        auto made = std::make_shared<const Data>(text, shape, dtype, maxRank);
        std::shift_right(recent.begin(), recent.end(), 1);
        recent.front() = {made, dtype};
        return made;
    }
};

Layout Layout::make(std::string_view text, const Shape& shape, DType dtype) {
    return Layout(Data::of(text, shape, dtype, kMaxLogicalRank));
}

Layout Layout::plain(const Shape& shape) {
    // A device buffer can be viewed as it is stored, so the higher limit applies.
    return Layout(Data::of("plain", shape, DType::UInt8, kMaxDeviceRank));
}

const std::string& Layout::text() const {
    return m_data->text;
}

std::string Layout::pattern() const {
    std::vector<std::string> texts;
    for (const Stage& stage : stages()) texts.push_back(stage.text);
    return join(texts, " | ");
}

const std::vector<Stage>& Layout::stages() const {
    return m_data->stages;
}

const Shape& Layout::shape() const {
    return stages().front().input.shape;
}

const Shape& Layout::deviceShape() const {
    return stages().back().output.shape;
}

std::int64_t Layout::elementCount() const {
    return m_data->elementCount;
}

std::int64_t Layout::slotCount() const {
    return m_data->slotCount;
}

std::int64_t Layout::paddingCount() const {
    return slotCount() - m_data->filledCount;
}

Index Layout::deviceIndexOf(const Index& index) const {
    Index result = applyStage(stages().front(), index);
    for (std::size_t at = 1; at < stages().size(); ++at) result = applyStage(stages()[at], result);
    return result;
}

std::int64_t Layout::slotOf(const Index& index) const {
    return flatten(deviceShape(), deviceIndexOf(index));
}

std::optional<Index> Layout::indexAt(std::int64_t slot) const {
    return traceBack(stages(), unflatten(deviceShape(), slot));
}

}  // namespace layoutscope
