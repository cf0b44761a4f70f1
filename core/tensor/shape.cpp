#include "core/tensor/shape.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// Peels `name(...)`, `shape=...` and brackets, as logs print them.
std::string_view withoutWrappers(std::string_view text) {
    for (;;) {
        text = trim(text);
        if (text.empty()) return text;
        std::size_t name = 0;
        if (isLetter(text[0])) {
            while (name < text.size() && (isLetter(text[name]) || text[name] == '.' || text[name] == '_')) ++name;
        }
        const std::string_view rest = trim(text.substr(name));
        if (name > 0 && (rest.starts_with('=') || rest.starts_with(':'))) {
            text = rest.substr(1);
            continue;
        }
        const std::size_t kind = rest.size() < 2 ? std::string_view::npos : std::string_view("([{").find(rest.front());
        if (kind == std::string_view::npos || rest.back() != ")]}"[kind]) return text;
        text = rest.substr(1, rest.size() - 2);
    }
}

}  // namespace

std::int64_t elementCount(const Shape& shape) {
    std::int64_t count = 1;
    bool empty = false;
    for (const std::int64_t extent : shape) {
        if (extent < 0) fail("the shape {} has a negative extent", shapeText(shape));
        empty = empty || extent == 0;
        if (extent > kMaxSize / count) fail("the shape {} is beyond the limit of 2^56 elements", shapeText(shape));
        count *= std::max<std::int64_t>(extent, 1);
    }
    return empty ? 0 : count;
}

std::vector<std::int64_t> denseStrides(const Shape& shape) {
    std::vector<std::int64_t> strides(shape.size(), 1);
    for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

bool contains(const Shape& shape, const Index& index) {
    return std::ranges::equal(shape, index,
                              [](std::int64_t extent, std::int64_t at) { return at >= 0 && at < extent; });
}

std::int64_t flatten(const Shape& shape, const Index& index) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
    return position;
}

Index unflatten(const Shape& shape, std::int64_t position) {
    Index index(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        index[axis] = position % shape[axis];
        position /= shape[axis];
    }
    return index;
}

std::vector<std::int64_t> parseIntegerList(std::string_view text, std::string_view what) {
    if (trim(text).empty()) fail("the {} is empty; write it like 1,3,8,8, or () for a scalar", what);
    std::string_view rest = withoutWrappers(text);
    std::vector<std::int64_t> values;
    while (!rest.empty()) {
        const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789", 1));
        const std::optional<std::int64_t> value = parseInteger(number);
        // "1,024" is either one number or two.
        if (value && !values.empty() && number.size() > 1 && number[0] == '0') {
            fail("the {} '{}' has a number with a leading zero; write thousands without a separator", what, text);
        }
        if (!value) fail("cannot read the {} '{}' at '{}'; write whole numbers like 1,3,8,8", what, text, rest);
        values.push_back(*value);
        rest.remove_prefix(number.size());
        const bool spaced = !rest.empty() && isSpace(rest.front());
        rest = trim(rest);
        bool separated = false;
        for (const std::string_view separator : {",", "x", "X", "×", "*", ";"}) {
            if (separated || !rest.starts_with(separator)) continue;
            separated = true;
            rest = trim(rest.substr(separator.size()));
            if (rest.empty() && separator != ",") fail("the {} '{}' ends in '{}'", what, text, separator);
        }
        if (!rest.empty() && !separated && !spaced) {
            fail("cannot read the {} '{}' at '{}'; write whole numbers like 1,3,8,8", what, text, rest);
        }
    }
    return values;
}

Shape parseShape(std::string_view text) {
    Shape shape = parseIntegerList(text, "shape");
    if (shape.size() > kMaxDeviceRank) fail("the shape has {} axes; the limit is {}", shape.size(), kMaxDeviceRank);
    if (std::ranges::count(shape, -1) > 1) fail("the shape '{}' has more than one -1; only one can be inferred", text);
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < -1; })) {
        fail("the shape '{}' has a negative extent", text);
    }
    return shape;
}

std::string shapeText(const Shape& shape) {
    std::vector<std::string> extents;
    extents.reserve(shape.size());
    for (const std::int64_t extent : shape) extents.push_back(std::to_string(extent));
    return fmt::format("[{}]", join(extents, ", "));
}

}  // namespace layoutscope
