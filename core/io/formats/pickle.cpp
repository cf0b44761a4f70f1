// A bare pickle of NumPy arrays, which is what a MegEngine state dict is.

#include "core/io/formats/pickled_tensors.h"
#include "core/io/formats/readers.h"

namespace layoutscope {
namespace {

Match match(const SourceFile& file) {
    ByteReader reader(file.bytes);
    if (reader.read<std::uint8_t>() != 0x80) return Match::No;
    const int protocol = reader.read<std::uint8_t>();
    if (protocol < 2 || protocol > 5) return Match::No;
    // Two bytes are too few to tell from raw data, but a frame whose length fits the file is enough.
    const bool framed = reader.read<std::uint8_t>() == 0x95 && reader.read<std::uint64_t>() <= reader.rest().size();
    return framed && protocol >= 4 ? Match::Certain : Match::Maybe;
}

std::optional<TensorEntry> refuseTorchTensor(const PickleValue& call) {
    if (!call.text.starts_with("torch._utils._rebuild")) return std::nullopt;
    return unsupportedEntry("", {}, "it is a PyTorch tensor written by pickle.dump; write it with torch.save");
}

void list(const SourceFile& file, Listing& listing) {
    ByteReader reader(file.bytes);
    listPickledTensors(Pickle(reader), file.storage, refuseTorchTensor, listing);
    noteSpareBytes(listing, reader.rest().size());
}

}  // namespace

const Reader kPickleReader{{"pickle", "a pickle (MegEngine or NumPy)", "*.pkl *.pickle *.mge"}, match, list};

}  // namespace layoutscope
