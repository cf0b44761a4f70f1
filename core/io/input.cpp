#include "core/io/input.h"

#include <algorithm>
#include <charconv>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/bytes.h"
#include "core/io/logical_shape.h"
#include "core/io/shape_fit.h"
#include "core/io/video_frames.h"
#include "core/layout/pasted.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

/// An InputDescription after parsing.
struct Described {
    std::optional<DType> dtype;
    std::optional<Shape> shape;
    std::optional<std::int64_t> offsetBytes;
    std::optional<std::vector<std::int64_t>> strideElems;
    bool bigEndian = false;

    /// The user means a part of the bytes, so that others may be left over.
    [[nodiscard]] bool takesPart() const { return offsetBytes || strideElems; }
};

bool parseIsBigEndian(std::string_view text) {
    if (equalsIgnoringCase(text, "big")) return true;
    if (equalsIgnoringCase(text, "little")) return false;
    fail("the byte order '{}' is neither little nor big", text);
}

Described parse(const InputDescription& description) {
    const auto given = [](Field field, std::string_view text, const auto& parser) {
        text = trim(text);
        return text.empty() ? std::nullopt : std::optional(blaming(field, [&] { return parser(text); }));
    };
    return {.dtype = given(Field::DType, description.dtype, parseDType),
            .shape = given(Field::Shape, description.shape, parseShape),
            .offsetBytes = given(Field::Offset, description.offset, parseOffset),
            .strideElems = given(Field::Strides, description.strides,
                                 [](std::string_view text) { return parseIntegerList(text, "list of strides"); }),
            .bigEndian = given(Field::ByteOrder, description.byteOrder, parseIsBigEndian).value_or(false)};
}

bool isPlain(std::string_view layout) {
    return trim(layout).empty() || equalsIgnoringCase(trim(layout), "plain");
}

/// Takes one entry from its stored elements to a Tensor, a step at a time.
class Reading {
public:
    Reading(const TensorEntry& entry, const InputDescription& description)
        : m_entry(entry),
          m_user(parse(description)),
          m_layoutText(trim(description.from).empty() ? entry.layout : description.from) {
        if (!entry.note.empty()) m_notes.push_back(entry.note);
        const StatedTensor stated = blaming(Field::From, [&] { return statedByLayout(m_layoutText); });
        if (!m_user.shape) m_user.shape = stated.shape;
        if (!m_user.dtype && !entry.dtype) m_user.dtype = stated.dtype;
    }

    Input finish() && {
        if (const FrameFormat* format = frameFormat()) return readFrames(*format);
        load();
        const Layout layout = makeLayout(logicalShape());
        std::ranges::move(readingNotes(layout), std::back_inserter(m_notes));
        if (m_user.strideElems) {
            applyStrides(layout);
        } else {
            checkSize(layout);
            compareWithStoredShape(layout);
            if (m_array.strideElems.empty()) m_array.shape = layout.deviceShape();
        }
        return {.tensor = Tensor(m_array, layout), .notes = std::move(m_notes)};
    }

private:
    /// Null unless the bytes are to become colours. A file of frames may still be described as the bytes that it is.
    [[nodiscard]] const FrameFormat* frameFormat() const {
        if (!trim(m_layoutText).empty()) return findFrameFormat(trim(m_layoutText));
        if (!m_entry.raw) return nullptr;
        const std::optional<Shape>& shape = m_user.shape;
        const bool asksForColours = m_user.dtype == DType::UInt8 && !m_user.strideElems && shape && shape->size() > 2 &&
                                    shape->back() == 3 &&
                                    (std::ranges::min(*shape) < 0 || elementCount(*shape) != m_entry.shape.front());
        return !m_user.dtype || asksForColours ? findFrameFormat(m_entry.layoutLabel) : nullptr;
    }

    Input readFrames(const FrameFormat& format) {
        if (m_user.dtype.value_or(m_entry.dtype.value_or(DType::UInt8)) != DType::UInt8)
            throw FieldError(Field::DType, fmt::format("{} frames are made of uint8", format.name), "uint8");
        if (m_user.strideElems)
            throw FieldError(Field::Strides, "frames take no strides; give the pitch of their rows as their width");
        m_array = m_entry.parseAs ? m_entry.parseAs(DType::UInt8) : m_entry.load();
        viewAsBytesOf(DType::UInt8);
        const std::string_view bytes = viewOf(m_array.footprint());
        const Shape shape = framesShape(format, m_user.shape ? m_user.shape : m_entry.logicalShape, std::ssize(bytes),
                                        m_user.takesPart());
        const StoredArray colours = coloursOfFrames(format, bytes, shape);
        m_array.storage->checkIntact();
        m_notes.push_back(fmt::format("{} of {} rows and {} columns is turned into RGB by BT.601, limited range",
                                      format.name, shape[shape.size() - 3], shape[shape.size() - 2]));
        return {.tensor = Tensor(colours, Layout::plain(shape)), .notes = std::move(m_notes)};
    }

    /// Leaves the elements in m_array with the user's dtype, and how many bits there are in m_availableBits.
    void load() {
        if (!m_user.dtype && !m_entry.dtype) {
            throw FieldError(Field::DType,
                             m_entry.raw ? fmt::format("these {} bytes are in no known format, so give their dtype and "
                                                       "shape",
                                                       withThousands(m_entry.shape.front()))
                                         : "the file does not say which 8-bit or 4-bit dtype this is, so give it");
        }
        const DType dtype = m_user.dtype ? *m_user.dtype : *m_entry.dtype;
        m_array = m_entry.parseAs && dtype != m_entry.dtype
                      ? blaming(Field::DType, [&] { return m_entry.parseAs(dtype); })
                  : m_entry.blocks && dtype != m_entry.dtype ? m_entry.blocks().storedBytes(m_entry.shape)
                                                             : m_entry.load();
        if (!m_entry.dtype && !m_entry.raw && bitsOf(dtype) == 4) {
            m_array.dtype = dtype;
            m_array.bytePerNibble = true;
        }
        m_availableBits = elementCount(m_array.shape) * bitsOf(m_array.dtype);
        if (m_entry.raw || m_user.takesPart() || bitsOf(dtype) != bitsOf(m_array.dtype)) viewAsBytesOf(dtype);
        m_array.dtype = dtype;
        m_array.bigEndian = m_array.bigEndian || m_user.bigEndian;
    }

    void viewAsBytesOf(DType dtype) {
        m_array = densified(m_array);
        const std::string_view bytes = viewOf(m_array.footprint());
        const std::int64_t offset = m_user.offsetBytes.value_or(0);
        if (offset > std::ssize(bytes)) {
            throw FieldError(Field::Offset, fmt::format("the offset {} is past the end: there are {} bytes",
                                                        withThousands(offset), withThousands(std::ssize(bytes))));
        }
        m_availableBits = (std::ssize(bytes) - offset) * 8;
        // As in NumPy's view(), the last axis takes up the change of width.
        Shape shape = m_array.shape;
        const std::int64_t rowBits = shape.empty() ? 0 : shape.back() * bitsOf(m_array.dtype);
        if (offset == 0 && !shape.empty() && rowBits % bitsOf(dtype) == 0) {
            shape.back() = rowBits / bitsOf(dtype);
        } else {
            shape = {m_availableBits / bitsOf(dtype)};
        }
        m_array = {.storage = sliceOf(m_array.storage, bytes), .offsetBytes = offset, .dtype = dtype, .shape = shape};
        m_wholeBytes = true;
    }

    [[nodiscard]] std::int64_t availableSlots() const { return m_availableBits / bitsOf(m_array.dtype); }

    [[nodiscard]] Layout makeLayout(const Shape& shape) const {
        if (isPlain(m_layoutText)) return blaming(Field::Shape, [&] { return Layout::plain(shape); });
        return blaming(Field::From, [&] { return Layout::make(m_layoutText, shape, m_array.dtype); });
    }

    Shape logicalShape() {
        if (m_user.shape) {
            Shape shape = *m_user.shape;
            const auto unknown = std::ranges::find(shape, -1);
            if (unknown != shape.end()) *unknown = inferredExtent(shape, unknown - shape.begin());
            blaming(Field::Shape, [&] { return elementCount(shape); });
            return shape;
        }
        if (m_user.strideElems) throw FieldError(Field::Shape, "strides need a shape to go with them");
        if (isPlain(m_layoutText)) return m_array.shape;
        if (m_entry.logicalShape) return *m_entry.logicalShape;

        const std::optional<Shape> largest =
            m_entry.raw ? std::nullopt : largestLogicalShape(m_layoutText, m_array.shape, m_array.dtype);
        if (largest && isOnlyLogicalShape(m_layoutText, *largest, m_array.dtype)) return *largest;
        if (!largest) blaming(Field::From, [&] { checkLayoutText(m_layoutText, m_array.dtype); });
        throw FieldError(Field::Shape,
                         fmt::format("the stored shape {} does not tell the logical shape under {}, so give that{}{}",
                                     shapeText(m_array.shape), trim(m_layoutText),
                                     largest ? "; the largest that fits is " + shapeText(*largest) : "",
                                     m_entry.note.empty() ? "" : " (" + m_entry.note + ")"),
                         largest ? shapeArgument(*largest) : "");
    }

    std::int64_t inferredExtent(Shape shape, std::size_t axis) {
        if (m_user.strideElems) return extentUnderStrides(shape, axis);
        const std::int64_t extent = blaming(
            Field::Shape, [&] { return largestExtent(layoutOrPlain(), shape, axis, m_array.dtype, availableSlots()); });
        if (extent == 0) return availableSlots() == 0 ? 0 : 1;  // The size check then says what is missing.
        shape[axis] = extent - 1;
        if (extent > 1 && slotCountOf(layoutOrPlain(), shape, m_array.dtype) == availableSlots()) {
            m_notes.push_back(
                fmt::format("the -1 is on a padded axis; it is taken as {}, the largest that fits", extent));
        }
        return extent;
    }

    [[nodiscard]] std::int64_t extentUnderStrides(const Shape& shape, std::size_t axis) const {
        const std::vector<std::int64_t>& strides = *m_user.strideElems;
        if (!isPlain(m_layoutText) || strides.size() != shape.size() || strides[axis] <= 0) {
            throw FieldError(Field::Shape,
                             "with strides, a -1 needs the plain layout and a positive stride of its own");
        }
        return blaming(Field::Strides, [&] {
            std::int64_t reach = 0;
            for (std::size_t other = 0; other < shape.size(); ++other) {
                if (other == axis) continue;
                reach = checkedAdd(reach, std::max<std::int64_t>(checkedMultiply(strides[other], shape[other] - 1), 0));
            }
            return std::max<std::int64_t>(availableSlots() - 1 - reach, 0) / strides[axis] + 1;
        });
    }

    [[nodiscard]] std::string_view layoutOrPlain() const {
        return isPlain(m_layoutText) ? std::string_view("plain") : m_layoutText;
    }

    void applyStrides(const Layout& layout) {
        m_array.shape = layout.deviceShape();
        m_array.strideElems = *m_user.strideElems;
        const std::span<const std::byte> used = blaming(Field::Strides, [&] { return m_array.footprint(); });
        const std::span<const std::byte> all = m_array.storage->bytes();
        const std::int64_t spare = used.empty() ? 0 : (all.data() + all.size()) - (used.data() + used.size());
        if (spare > 0) m_notes.push_back(fmt::format("{} bytes are left over at the end", withThousands(spare)));
    }

    void checkSize(const Layout& layout) {
        const DType dtype = m_array.dtype;
        // The last byte of packed 4-bit data may have a spare nibble.
        const std::int64_t neededBits =
            m_wholeBytes ? bytesFor(dtype, layout.slotCount()) * 8 : layout.slotCount() * bitsOf(dtype);
        if (neededBits == m_availableBits) return;

        const bool spare = neededBits < m_availableBits;
        const bool inBytes = m_wholeBytes || bitsOf(dtype) > 4;
        const auto amount = [&](std::int64_t bits) { return withThousands(bits / (inBytes ? 8 : 4)); };
        std::string message = fmt::format(
            "{} {}{} takes {} {}, but there are {}: {} are {}", nameOf(dtype), shapeText(layout.shape()),
            isPlain(m_layoutText) ? "" : " as " + layout.text(), amount(neededBits), inBytes ? "bytes" : "elements",
            amount(m_availableBits), amount(std::abs(m_availableBits - neededBits)), spare ? "left over" : "missing");
        if (spare && m_user.takesPart()) {
            m_notes.push_back(std::move(message));
            return;
        }
        const Fits fits = whatWouldFit(layoutOrPlain(), layout.shape(), dtype, m_availableBits);
        message += "; " + fits.text;
        if (spare) message += "; to read only a part, give an offset (0 will do)";
        throw FieldError(Field::Shape, message, fits.shape ? shapeArgument(*fits.shape) : "");
    }

    /// The sizes agree, but swapped extents would still scramble every element.
    void compareWithStoredShape(const Layout& layout) {
        if (isPlain(m_layoutText) || m_wholeBytes || layout.slotCount() == 0) return;
        if (areRegroupings(layout.deviceShape(), m_array.shape)) return;
        std::string message =
            fmt::format("{} as {} has the device shape {}, but the stored shape is {}", shapeText(layout.shape()),
                        layout.text(), shapeText(layout.deviceShape()), shapeText(m_array.shape));
        if (layout.text() != m_entry.layout) {
            m_notes.push_back(std::move(message));
            return;
        }
        const std::optional<Shape> largest = largestLogicalShape(m_layoutText, m_array.shape, m_array.dtype);
        throw FieldError(Field::Shape, message, largest ? shapeArgument(*largest) : "");
    }

    const TensorEntry& m_entry;
    Described m_user;
    std::string m_layoutText;
    StoredArray m_array;
    std::int64_t m_availableBits = 0;
    bool m_wholeBytes = false;  ///< The elements are cut from bytes, and not counted by the file.
    std::vector<std::string> m_notes;
};

}  // namespace

std::int64_t parseOffset(std::string_view text) {
    const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    const std::string_view digits = text.substr(hexadecimal ? 2 : 0);
    std::int64_t offset = -1;
    const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), offset, hexadecimal ? 16 : 10);
    if (result.ptr != digits.data() + digits.size() || offset < 0) {
        fail("the offset '{}' is not a number of bytes like 128 or 0x80", text);
    }
    return offset;
}

Input readTensor(const TensorEntry& entry, const InputDescription& description) {
    if (!entry.unsupported.empty()) fail("'{}' cannot be read: {}", entry.name, entry.unsupported);
    return Reading(entry, description).finish();
}

}  // namespace layoutscope
