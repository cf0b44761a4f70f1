// From a file's bytes to the slots of a transform. The rest of undo() is what any conversion does.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/explain/explain.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/report/code/array_function.h"
#include "core/report/code/cast_code.h"
#include "core/report/code/change_code.h"
#include "core/report/mend_words.h"
#include "core/teach/other_names.h"

namespace layoutscope {
namespace {

/// Rewrites `data` until it holds exactly the transform's slots, and then makes `x` of it.
class ByteReader {
public:
    ByteReader(ArrayFunction& function, const StoredArray& stored)
        : m_function(function),
          m_stored(stored),
          m_count(elementCount(stored.shape)),
          m_nibblesApart(bitsOf(stored.dtype) == 4 && stored.bytePerNibble) {}

    void read(const Transform& transform) {
        putInRowMajorOrder();
        if (m_stored.bigEndian && bitsOf(m_stored.dtype) > 8) swapBytes(m_stored.dtype, "The file is big-endian");
        const DType dtype = transform.dtype;
        if (m_nibblesApart && bitsOf(dtype) != 4) joinNibbles();
        if (!m_nibblesApart && bitsOf(dtype) == 4) separateNibbles();
        takeSlots(transform);
        if (transform.bigEndian && bitsOf(dtype) > 8) swapBytes(dtype, "The bytes of each value are reversed");
        const std::string type = dtypeCode(dtype, ArrayLibrary::NumPy);
        m_function.add(bitsOf(dtype) == 4 ? fmt::format("x = (np.frombuffer(data, np.uint8) & 15).view({})", type)
                                          : fmt::format("x = np.frombuffer(data, {})", type));
    }

private:
    void putInRowMajorOrder() {
        if (m_count == 0 || m_stored.strideElems.empty() || m_stored.strideElems == denseStrides(m_stored.shape))
            return;
        // Negative strides put other elements before the first.
        std::int64_t firstByte = m_stored.data() - m_stored.footprint().data();
        if (bitsOf(m_stored.dtype) == 4 && !m_nibblesApart) {
            separateNibbles();
            firstByte *= 2;
        }
        const int width = unpackedBytesOf(m_stored.dtype);
        Shape strideBytes = m_stored.strideElems;
        for (std::int64_t& stride : strideBytes) stride *= width;
        m_function.add(fmt::format("x = np.ndarray({}, np.uint{}, data, {}, strides={})", shapeText(m_stored.shape),
                                   8 * width, firstByte, shapeText(strideBytes)));
        m_function.add("data = x.tobytes()", "In row-major order");
    }

    void swapBytes(DType dtype, const char* reason) {
        m_function.add(fmt::format("data = np.frombuffer(data, np.uint{}).byteswap().tobytes()", bitsOf(dtype)),
                       reason);
    }

    void separateNibbles() {
        m_function.add("x = np.frombuffer(data, np.uint8)");
        m_function.add("data = np.stack([x & 15, x >> 4], -1).tobytes()", "A byte for each 4-bit value");
        m_nibblesApart = true;
    }

    void joinNibbles() {
        m_function.add(fmt::format("x = np.frombuffer(data{}, np.uint8) & 15", m_count % 2 == 0 ? "" : " + bytes(1)"));
        m_function.add("data = (x[::2] | x[1::2] << 4).tobytes()", "Two 4-bit values to a byte");
        m_nibblesApart = false;
    }

    /// Only whole values count. A half byte after the last of an odd number of stored ones is not a value.
    void takeSlots(const Transform& transform) {
        const std::int64_t storedBits = m_count * bitsOf(m_stored.dtype);
        const int bitsInByte = m_nibblesApart ? 4 : 8;
        const int width = unpackedBytesOf(transform.dtype);
        const std::int64_t wanted = transform.layout.slotCount();
        const std::int64_t held =
            std::clamp<std::int64_t>((storedBits - 8 * transform.byteOffset) / bitsOf(transform.dtype), 0, wanted);
        const std::int64_t begin = 8 * transform.byteOffset / bitsInByte;
        if (begin > 0 || held * width * bitsInByte < 8 * ceilDiv(storedBits, 8))
            m_function.add(fmt::format("data = data[{}:{}]", begin, begin + held * width));
        if (held < wanted)
            m_function.add(fmt::format("data = data + bytes({})", (wanted - held) * width), "The data ends early");
    }

    ArrayFunction& m_function;
    const StoredArray& m_stored;
    std::int64_t m_count;
    bool m_nibblesApart;  ///< Each byte of `data` now holds four bits.
};

void undoRescale(ArrayFunction& function, const Transform& transform) {
    const auto [scale, bias] = transform.rescale;
    if (transform.rescale != Rescale{} || transform.changes) function.add("x = x.astype(np.float64)");
    if (bias != 0) function.add(fmt::format("x = x {} {}", bias > 0 ? '-' : '+', floatCode(std::abs(bias))));
    if (scale != 1) function.add("x = x / " + floatCode(scale));
}

}  // namespace

std::string undoCode(const Transform& transform, const StoredArray& stored, std::string_view scheme) {
    const Layout& layout = transform.layout;
    ArrayFunction function(ArrayLibrary::NumPy);
    ByteReader(function, stored).read(transform);
    function.leave(layout, transform.dtype, layout);
    undoRescale(function, transform);
    if (transform.changes && !undoChanges(function, *transform.changes, layout.shape()))
        return "# No short code undoes this. --restore writes what can be had of the reference's values.\n";
    return function.text(
        {fmt::format("From {} {} back to {}.", nameOf(transform.dtype), briefTextOf(layout), shapeText(layout.shape())),
         scheme.empty()
             ? fmt::format("`data` is the tensor's own bytes ({}), as its file holds them.",
                           withThousands(std::ssize(stored.footprint())))
             : fmt::format("`data` is the {} weight's values, as `convert --part values` writes them.", scheme)},
        "undo(data: bytes) -> np.ndarray");
}

std::string undoCode(const Candidate& candidate, const StoredArray& stored, std::string_view scheme) {
    if (!candidate.mending) return undoCode(static_cast<const Transform&>(candidate), stored, scheme);
    std::string comment = "# No code can undo this from the decoded values. Mend it where the weight is written.\n";
    for (const Mend& mend : candidate.mending->mends) comment += fmt::format("# It has {}.\n", mendWords(mend));
    return comment;
}

}  // namespace layoutscope
