// Packs the tensor of a file into a device layout, and shows its first slots:  pack x.npy NCHW4 float16 x.bin

#include <layoutscope/core.h>

#include <algorithm>
#include <iostream>

using namespace layoutscope;

namespace {

void pack(const char* input, const char* layoutText, const char* dtype, const char* output) {
    const Listing listing = openListing(input);
    const Tensor host = readTensor(findTensor(listing, "")).tensor;

    const Conversion conversion = makeConversion(host, {.to = layoutText, .cast = dtype});
    const Tensor device = Converter().convert(conversion).tensor;
    const Layout& layout = device.layout();
    std::cout << shapeText(layout.shape()) << " -> " << shapeText(layout.deviceShape()) << '\n';
    for (std::int64_t slot = 0; slot < std::min<std::int64_t>(layout.slotCount(), 8); ++slot) {
        const std::optional<Index> index = layout.indexAt(slot);
        std::cout << "slot " << slot << ": " << valueText(device.stored().bitsAt(slot), device.dtype()) << ", "
                  << (index ? shapeText(*index) : "padding") << '\n';
    }
    std::cout << "values that the cast changed: "
              << compareTensors(host, device, {.relative = 0, .absolute = 0}).mismatched << '\n';

    TensorWriter writer(output, "", device.dtype(), layout, listing.files);
    writer.write(device.stored().footprint());
    writer.commit();
}

}  // namespace

int main(int argc, char** argv) {
    try {
        if (argc != 5) throw Error("usage: pack INPUT LAYOUT DTYPE OUTPUT");
        pack(argv[1], argv[2], argv[3], argv[4]);
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "pack: " << error.what() << '\n';
        return 2;
    }
}
