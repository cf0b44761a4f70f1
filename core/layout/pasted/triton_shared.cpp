#include "core/layout/pasted/triton_shared.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/pasted/cute_layout.h"
#include "core/layout/pasted/linear_bases.h"
#include "core/layout/pasted/triton_text.h"
#include "core/layout/pasted/vocabulary.h"

namespace layoutscope {
namespace {

/// The extents of one buffer.
Shape bufferShape(const Shape& shape, std::int64_t rank) {
    if (rank < 1 || rank > std::ssize(shape)) fail("it is for {} axes, but the tensor is {}", rank, shapeText(shape));
    Shape buffer(shape.end() - rank, shape.end());
    if (!std::ranges::all_of(buffer, isPowerOfTwo) || elementCount(shape) == 0)
        fail("Triton's extents are powers of two, but the tensor is {}", shapeText(shape));
    return buffer;
}

/// Builds a layout with no gaps, from its innermost run outwards. Axes count within one buffer.
class DenseRuns {
public:
    DenseRuns(const Shape& shape, std::size_t rank)
        : m_left(shape), m_firstAxis(std::ssize(shape) - std::int64_t(rank)) {
        m_layout.modes.resize(shape.size());
    }

    /// As much of `extent` as the axis has left.
    void add(std::int64_t axis, std::int64_t extent = kMaxSize) {
        std::int64_t& left = m_left[m_firstAxis + axis];
        extent = std::min(extent, left);
        m_layout.modes[m_firstAxis + axis].push_back({extent, m_stride});
        m_stride *= extent;
        left /= extent;
    }

    std::string chain(Swizzle swizzle) {
        for (std::int64_t axis = -1; axis >= -m_firstAxis; --axis) add(axis);
        m_layout.swizzle = swizzle;
        return m_layout.chain();
    }

private:
    Shape m_left;
    std::int64_t m_firstAxis;
    CuteLayout m_layout;
    std::int64_t m_stride = 1;
};

std::string swizzledChain(const TritonEncoding& encoding, const Shape& shape) {
    const Shape order = encoding.order();
    const Shape buffer = bufferShape(shape, std::ssize(order));
    const int vec = log2Of(encoding.powerOfTwo("vec"));
    const int perPhase = log2Of(encoding.powerOfTwo("perPhase"));
    const int maxPhase = log2Of(encoding.powerOfTwo("maxPhase"));
    DenseRuns runs(shape, order.size());
    for (const std::int64_t axis : order) runs.add(axis);
    const int columns = log2Of(buffer[order[0]]);
    const int rows = order.size() > 1 ? log2Of(buffer[order[1]]) : 0;
    const int bits = std::min({maxPhase, columns - vec, rows - perPhase});
    return runs.chain(bits > 0 ? Swizzle{bits, vec, columns + perPhase - vec} : Swizzle{});
}

/// AMD's swizzle, whose phases also change from one block of rows to the next.
std::string rotatingChain(const TritonEncoding& encoding, const Shape& shape) {
    const Shape order = encoding.order();
    const Shape buffer = bufferShape(shape, std::ssize(order));
    const std::int64_t perPhase = encoding.powerOfTwo("perPhase");
    const std::int64_t maxPhase = encoding.powerOfTwo("maxPhase");
    const std::int64_t vec = encoding.powerOfTwo("vec");
    std::vector<Index> bases;
    for (std::size_t at = 0; at < order.size(); ++at) {
        for (std::int64_t step = 1; step < buffer[order[at]]; step *= 2) {
            Index& base = bases.emplace_back(order.size());
            base[order[at]] = step;
            const std::int64_t phase = (step / perPhase % maxPhase) ^ (step / perPhase / maxPhase % maxPhase);
            if (at == 1) base[order[0]] = checkedMultiply(phase, vec) % buffer[order[0]];
        }
    }
    return linearChain(bases, buffer);
}

struct TmaBuffer {
    std::int64_t swizzleBytes = 0;
    std::int64_t elementBits = 0;
    bool transposed = false;
    std::int64_t rank = 2;
};

/// One TMA box after another, each of which is a strip as wide as the swizzle.
std::string tmaChain(const TmaBuffer& tma, const Shape& shape) {
    constexpr std::int64_t kLongestBox = 256;
    constexpr std::int64_t kAtomRows = 8;
    const Shape buffer = bufferShape(shape, tma.rank);
    const bool swizzled = tma.swizzleBytes > 0;
    const std::int64_t contiguous = tma.transposed ? 0 : tma.rank - 1;
    const std::int64_t width = swizzled ? tma.swizzleBytes * 8 / tma.elementBits : kLongestBox;
    if (swizzled && (buffer[contiguous] < width || elementCount(buffer) / buffer[contiguous] < kAtomRows)) {
        fail("it needs at least {} rows of {} elements, but the tensor is {}", kAtomRows, width, shapeText(shape));
    }
    DenseRuns runs(shape, buffer.size());
    runs.add(contiguous, width);
    for (std::int64_t axis = tma.rank; axis-- > 0;) {
        if (axis != contiguous) runs.add(axis, kLongestBox);
    }
    // The boxes follow one another down the columns if they are swizzled, and along the rows if not.
    for (std::int64_t at = 0; at < tma.rank; ++at) runs.add(swizzled ? at : tma.rank - 1 - at);
    return runs.chain(swizzled ? Swizzle{log2Of(tma.swizzleBytes / 16), 7 - log2Of(tma.elementBits), 3} : Swizzle{});
}

/// Empty unless the encoding is nvmma_shared, or its old spelling.
std::optional<TmaBuffer> tmaBufferOf(const TritonEncoding& encoding) {
    TmaBuffer tma;
    std::string_view widthKey = "swizzlingByteWidth";
    std::string_view bitsKey = "elementBitWidth";
    if (encoding.name == "nvmma_shared") {
        encoding.allowOnly({widthKey, bitsKey, "transposed", "fp4Padded", "rank"});
        if (encoding.numberOr("fp4Padded", 0) != 0)
            encoding.refuse("fp4Padded", "fp4Padded cannot be read; give the padded shape without it");
        tma = {encoding.number(widthKey), encoding.powerOfTwo(bitsKey), encoding.numberOr("transposed", 0) != 0,
               encoding.numberOr("rank", encoding.has("CTAOrder") ? std::ssize(encoding.list("CTAOrder")) : 2)};
    } else if (encoding.numberOr("hasLeadingOffset", 0) != 0) {
        encoding.allowOnly({"vec", "perPhase", "maxPhase", "order", "hasLeadingOffset"});
        widthKey = "maxPhase";
        bitsKey = "vec";
        const Shape order = encoding.order();
        tma = {16 * encoding.powerOfTwo(widthKey), 128 / encoding.powerOfTwo(bitsKey), order[0] == 0,
               std::ssize(order)};
        if (encoding.powerOfTwo("perPhase") != 128 / tma.swizzleBytes)
            encoding.refuse("perPhase", "with hasLeadingOffset, perPhase times maxPhase is 8");
    } else {
        return std::nullopt;
    }
    if (tma.swizzleBytes != 0 && tma.swizzleBytes != 32 && tma.swizzleBytes != 64 && tma.swizzleBytes != 128)
        encoding.refuse(widthKey, "the swizzle must be 0, 32, 64 or 128 bytes wide");
    if (tma.elementBits < 4 || tma.elementBits > 64) encoding.refuse(bitsKey, "an element must have 4 to 64 bits");
    return tma;
}

/// The shape of one buffer, where the encoding has it.
std::optional<Shape> ownShapeOf(const TritonEncoding& encoding) {
    if (encoding.has("shape")) return encoding.list("shape");
    if (!encoding.has("offset") || encoding.vectors("offset").empty()) return std::nullopt;
    return shapeSpannedBy(encoding.vectors("offset"));
}

/// By its `offset` vectors, or else by its `order`.
std::string unpaddedChain(const TritonEncoding& encoding, const Shape& shape) {
    const std::optional<Shape> own = ownShapeOf(encoding);
    if (own) checkStatedShape(*own, bufferShape(shape, std::ssize(*own)));
    if (!encoding.has("order")) return linearChain(encoding.vectors("offset"), own.value_or(bufferShape(shape, 1)));
    const Shape order = encoding.order();
    DenseRuns runs(shape, bufferShape(shape, std::ssize(order)).size());
    for (const std::int64_t axis : order) runs.add(axis);
    return runs.chain({});
}

/// After each so many elements come so many slots of padding.
std::string paddingChain(const TritonEncoding& encoding, std::int64_t count) {
    std::vector<Index> pairs = encoding.vectors("padding");
    const auto isPair = [](const Index& pair) { return pair.size() == 2 && isPowerOfTwo(pair[0]); };
    if (!std::ranges::all_of(pairs, isPair))
        encoding.refuse("padding", "expected padding such as [32:+4], after a power of two");
    std::ranges::sort(pairs);
    CuteLayout::Mode mode;
    std::int64_t covered = 1;
    std::int64_t stride = 1;
    for (const Index& pair : pairs) {
        if (pair[0] >= count) break;
        mode.push_back({pair[0] / covered, stride});
        stride = checkedAdd(checkedMultiply(stride, pair[0] / covered), pair[1]);
        covered = pair[0];
    }
    if (count % covered != 0) fail("its {} elements are not a multiple of the interval {}", count, covered);
    mode.push_back({count / covered, stride});
    return "... -> (...) | " + CuteLayout{{mode}}.chain();
}

/// Puts a view at its place in the whole buffer, whose other slots then count as padding.
std::string viewChain(const TritonView& view, const Shape& shape) {
    const std::vector<std::string> names = defaultAxisNames(shape.size());
    std::vector<std::string> widths;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t after = view.whole[axis] - view.origin[axis] - shape[axis];
        if (after < 0) {
            fail("from {}, a view of {} reaches past its buffer of {}", shapeText(view.origin), shapeText(shape),
                 shapeText(view.whole));
        }
        widths.push_back(fmt::format("{}={}+{}", names[axis], view.origin[axis], after));
    }
    return fmt::format("{0} -> {0} | pad:{1}", join(names, " "), join(widths, ","));
}

}  // namespace

StatedTensor statedByTritonShared(std::string_view text) {
    const TritonText triton(text, TritonText::Wanted::Memory);
    StatedTensor stated = triton.stated();
    if (!stated.shape) stated.shape = ownShapeOf(triton.encoding());
    if (const std::optional<TmaBuffer> tma = tmaBufferOf(triton.encoding()))
        stated.elementBits = static_cast<int>(tma->elementBits);
    return stated;
}

Expansion expandTritonShared(std::string_view text, const Shape& tensor, DType dtype) {
    const TritonText triton(text, TritonText::Wanted::Memory);
    const TritonEncoding& encoding = triton.encoding();
    if (triton.stated().shape) checkStatedShape(*triton.stated().shape, tensor);
    const std::optional<TritonView>& view = triton.view();
    const Shape& shape = view ? view->whole : tensor;
    Expansion expansion{.notes = triton.notes()};
    if (const std::optional<TmaBuffer> tma = tmaBufferOf(encoding)) {
        noteOtherWidth(static_cast<int>(tma->elementBits), dtype, expansion.notes);
        expansion.chain = tmaChain(*tma, shape);
    } else if (encoding.name == "swizzled_shared" || encoding.name == "shared") {
        encoding.allowOnly({"vec", "perPhase", "maxPhase", "order", "hasLeadingOffset"});
        expansion.chain = swizzledChain(encoding, shape);
    } else if (encoding.name == "amd_rotating_shared") {
        encoding.allowOnly({"vec", "perPhase", "maxPhase", "order"});
        expansion.chain = rotatingChain(encoding, shape);
    } else if (encoding.name == "shared_linear") {
        encoding.allowOnly({"offset", "alignment"});
        expansion.chain = unpaddedChain(encoding, shape);
    } else if (encoding.name == "padded_shared") {
        encoding.allowOnly({"padding", "offset", "order", "shape"});
        expansion.chain = unpaddedChain(encoding, shape) + " | " + paddingChain(encoding, elementCount(shape));
    } else {
        throw LayoutError(fmt::format("{} cannot be read; the layouts of memory are swizzled_shared, nvmma_shared, "
                                      "shared_linear, padded_shared and amd_rotating_shared",
                                      encoding.name),
                          encoding.where);
    }
    if (view) expansion.chain = viewChain(*view, tensor) + " | " + expansion.chain;
    return expansion;
}

}  // namespace layoutscope
