#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {

Command::Source Command::open(const std::string& file, const InputDescription& description) {
    Listing listing = openListing(file, description);
    for (const std::string& note : listing.notes) printNote(note);
    const TensorEntry& entry = namingFile(file, [&] { return std::cref(findTensor(listing, description.tensor)); });
    const Input input = namingFile(file, [&] { return readTensor(entry, description); });
    for (const std::string& note : input.notes) printNote(note);
    std::string name = entry.name;
    return {std::move(listing), std::move(name), input.tensor};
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

Command::Source Command::openReference() const {
    try {
        return open(shared.referenceFile, shared.reference);
    } catch (const FieldError& error) {
        throw ReferenceError(error);
    }
}

}  // namespace layoutscope::cli
