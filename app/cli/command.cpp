#include "app/cli/command.h"

#include "app/cli/console.h"
#include "core/io/open.h"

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

}  // namespace layoutscope::cli
