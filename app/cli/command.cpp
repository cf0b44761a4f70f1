#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {

Command::Source Command::open(Listing listing, const InputDescription& description) {
    const std::string file = listing.path.string();
    printNotes(listing.notes);
    const TensorEntry& entry = namingFile(file, [&] { return std::cref(findTensor(listing, description.tensor)); });
    const Input input = namingFile(file, [&] { return readTensor(entry, description); });
    printNotes(input.notes);
    std::string name = entry.name;
    return {std::move(listing), std::move(name), input.tensor};
}

Command::Source Command::openSource() const {
    return open(openListing(shared.file, shared.input), shared.input);
}

Command::Source Command::openReference() const {
    try {
        return open(openListing(shared.referenceFile, shared.reference), shared.reference);
    } catch (const FieldError& error) {
        throw ReferenceError(error);
    }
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
