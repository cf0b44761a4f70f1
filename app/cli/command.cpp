#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::cli {

Command::Source Command::openSource() const {
    Listing listing = openListing(shared.file, shared.input);
    for (const std::string& note : listing.notes) printNote(note);
    const TensorEntry& entry =
        namingFile(shared.file, [&] { return std::cref(findTensor(listing, shared.input.tensor)); });
    const Input input = namingFile(shared.file, [&] { return readTensor(entry, shared.input); });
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

}  // namespace layoutscope::cli
