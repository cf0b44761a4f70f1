#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {

Command::Source Command::openSource() const {
    Listing listing = openListing(shared.file, shared.input);
    printNotes(listing.notes);
    const TensorEntry& entry =
        namingFile(shared.file, [&] { return std::cref(findTensor(listing, shared.input.tensor)); });
    const Input input = namingFile(shared.file, [&] { return readTensor(entry, shared.input); });
    printNotes(input.notes);
    std::string name = entry.name;
    return {std::move(listing), std::move(name), input.tensor};
}

Command::ValuesSource Command::openValues(const std::string& file, InputDescription description,
                                          const std::optional<Shape>& shape) {
    Listing listing = openListing(file, description);
    printNotes(listing.notes);
    return namingFile(file, [&]() -> ValuesSource {
        const TensorEntry& entry = findTensor(listing, description.tensor);
        if (shape) description = withShapeIfNeeded(description, entry, *shape);
        const ValuesInput input = readValues(entry, description, findScales(entry, listing));
        printNotes(input.notes);
        std::string name = entry.name;
        return {std::move(listing), std::move(name), input.values};
    });
}

Command::ValuesSource Command::openReference() const {
    try {
        return openValues(shared.referenceFile, shared.reference);
    } catch (const FieldError& error) {
        throw ReferenceError(error);
    }
}

std::optional<double> Command::parseTolerance(std::string_view flag, const std::string& text) {
    if (text.empty()) return std::nullopt;
    const std::optional<double> value = parseReal(trim(text));
    if (!value || !std::isfinite(*value) || *value < 0) fail("{}: '{}' is not a number from 0 up", flag, text);
    return value;
}

Shape Command::statedShape() const {
    return blaming(Field::Shape, [&] {
        Shape shape = parseShape(shared.input.shape);
        if (std::ranges::count(shape, -1) > 0) fail("there is no data to infer the -1 from");
        static_cast<void>(elementCount(shape));
        return shape;
    });
}

DType Command::statedDType() const {
    return blaming(Field::DType, [&] { return parseDType(shared.input.dtype); });
}

}  // namespace layoutscope::cli
