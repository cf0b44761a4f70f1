#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "core/analysis/explain/suspect.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {
namespace {

std::optional<WeightPart> parsePart(std::string_view flag, const std::string& text) {
    if (text.empty()) return std::nullopt;
    return namingFile(std::string(flag), [&] { return parseWeightPart(trim(text)); });
}

}  // namespace

Command::ValuesSource Command::openSource() const {
    Listing listing = openListing(shared.file, shared.input);
    printNotes(listing.notes);
    const TensorEntry& entry =
        namingFile(shared.file, [&] { return std::cref(findTensor(listing, shared.input.tensor)); });
    const std::optional<WeightPart> part = partAskedOf(entry);
    const ValuesInput input = namingFile(shared.file, [&]() -> ValuesInput {
        if (part || entry.blocks) return readValues(entry, shared.input, part);
        const auto [tensor, notes] = readTensor(entry, shared.input);
        return {tensor, notes};
    });
    printNotes(input.notes);
    const bool renamed = part == WeightPart::Values && entry.quantised && !entry.quantised->name.empty();
    std::string name = renamed ? entry.quantised->name : entry.name;
    return {std::move(listing), std::move(name), input.values};
}

Command::ValuesSource Command::openValues(const std::string& file, InputDescription description,
                                          std::optional<WeightPart> part, const std::optional<Shape>& shape) {
    Listing listing = openListing(file, description);
    printNotes(listing.notes);
    return namingFile(file, [&]() -> ValuesSource {
        const TensorEntry& entry = findTensor(listing, description.tensor);
        if (shape) description = withShapeIfNeeded(description, entry, *shape);
        const ValuesInput input = readValues(entry, description, part);
        printNotes(input.notes);
        std::string name = entry.name;
        return {std::move(listing), std::move(name), input.values};
    });
}

Command::ValuesSource Command::openReference() const {
    try {
        return openValues(shared.referenceFile, shared.reference, parsePart("--ref-part", shared.referencePart));
    } catch (const FieldError& error) {
        throw ReferenceError(error);
    }
}

std::optional<WeightPart> Command::statedPart() const {
    return parsePart("--part", shared.part);
}

std::optional<WeightPart> Command::partAskedOf(const TensorEntry& entry) const {
    if (const std::optional<WeightPart> part = statedPart()) return part;
    const bool namesWeight = entry.quantised && !entry.name.ends_with(shared.input.tensor);
    return namesWeight ? std::optional(WeightPart::Values) : std::nullopt;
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
