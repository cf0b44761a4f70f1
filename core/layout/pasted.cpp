#include "core/layout/pasted.h"

#include "core/layout/pasted/cute_text.h"
#include "core/layout/pasted/surroundings.h"
#include "core/layout/pasted/triton_shared.h"
#include "core/layout/pasted/triton_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/layout/pasted/xla_text.h"
#include "core/layout/pattern_parser.h"
#include "core/layout/stage.h"

namespace layoutscope {
namespace {

StatedTensor statedByStage(std::string_view text) {
    if (!isPasted(text)) return {};
    checkPastedSize(text);
    if (isCuteText(text)) return statedByCute(text);
    return isTritonText(text) ? statedByTritonShared(text) : statedByXla(text);
}

}  // namespace

bool isPasted(std::string_view text) {
    return isCuteText(text) || isTritonText(text) || isXlaText(text);
}

Expansion expandPasted(std::string_view text, const Shape& shape, DType dtype) {
    checkPastedSize(text);
    if (isCuteText(text)) return expandCute(text, shape, dtype);
    return isTritonText(text) ? expandTritonShared(text, shape, dtype) : expandXla(text, shape, dtype);
}

StatedTensor statedByLayout(std::string_view text) {
    StatedTensor stated;
    bool first = true;
    for (const std::string_view piece : stageTexts(text)) {
        try {
            const StatedTensor own = statedByStage(piece);
            if (first) stated.shape = own.shape;
            if (own.dtype) stated.dtype = own.dtype;
            if (own.elementBits != 0) stated.elementBits = own.elementBits;
            first = false;
        } catch (const LayoutError& error) {
            const auto begin = static_cast<std::size_t>(piece.data() - text.data());
            throw LayoutError(error.what(), {begin + error.where().begin, error.where().length});
        }
    }
    return stated;
}

std::vector<std::string> readingNotes(const Layout& layout) {
    std::vector<std::string> notes;
    for (const Stage& stage : layout.stages()) notes.insert(notes.end(), stage.notes.begin(), stage.notes.end());
    return notes;
}

std::string otherReadingOf(const Layout& layout, DType dtype) {
    const std::string& text = layout.text();
    return isCuteText(text) && stageTexts(text).size() == 1 ? cuteOnBytes(text, layout.shape(), dtype) : "";
}

std::string shortNameOf(const Layout& layout) {
    const std::string& text = layout.text();
    if (isPasted(text)) return isCuteText(text) ? "CuTe" : isTritonText(text) ? "Triton" : "XLA";
    return hasArrow(text) ? "pattern" : text;
}

}  // namespace layoutscope
