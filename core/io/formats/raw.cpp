#include "core/io/formats/readers.h"

namespace layoutscope {
namespace {

void list(const SourceFile& file, Listing& listing) {
    TensorEntry entry = viewEntry("", {.storage = file.storage, .shape = {std::ssize(file.bytes)}});
    entry.dtype.reset();
    entry.raw = true;
    addEntry(listing, std::move(entry));
}

}  // namespace

const Reader kRawReader{{"raw", "raw bytes", "*.bin *.raw *.dat"}, [](const SourceFile&) { return Match::No; }, list};

}  // namespace layoutscope
