#include <algorithm>
#include <numeric>

#include "core/convert/converter.h"
#include "core/convert/target.h"
#include "core/io/input.h"
#include "core/io/reader.h"
#include "core/layout/catalog.h"
#include "core/layout/description.h"
#include "core/report/code/code.h"
#include "core/session/settings.h"
#include "core/tensor/dtype_names.h"
#include "tests/fuzz/targets.h"

namespace layoutscope::fuzz {
namespace {

constexpr std::int64_t kMostSlots = 1 << 10;

SharedStorage countingBytes(std::int64_t count) {
    std::vector<std::uint8_t> bytes(count);
    std::iota(bytes.begin(), bytes.end(), 1);
    return Buffer::copyOf(std::as_bytes(std::span(bytes)));
}

/// Compares the end of the result, which is where padding and the largest offsets are.
void checkBackends(const Conversion& conversion) {
    const std::int64_t slots = conversion.layout.slotCount();
    const SlotRange range{std::max<std::int64_t>(slots - kMostSlots, 0) / 2 * 2, slots};
    std::vector<std::byte> fast(bytesFor(conversion.dtype, range.size()));
    std::vector<std::byte> slow(fast.size());
    Converter("cpu").convert(conversion, range, fast);
    Converter("reference").convert(conversion, range, slow);
    require(fast == slow, "the CPU agrees with the reference");
}

/// A shape, a dtype and a layout, each on a line.
void checkPattern(std::string_view input) {
    const Shape shape = parseShape(takeLine(input));
    const DType dtype = parseDType(takeLine(input));
    const Layout layout = Layout::make(input, shape, dtype);
    std::optional<Layout> respelt;
    try {
        respelt = Layout::make(layout.pattern(), shape, dtype);
    } catch (const Error& error) {
        throw std::logic_error(error.what());
    }
    require(respelt->deviceShape() == layout.deviceShape(), "its pattern gives the same device shape");
    require(deviceAxes(layout).size() == layout.deviceShape().size(), "each device axis has a name");
    static_cast<void>(paddingNotes(layout));
    if (layout.slotCount() > 0) static_cast<void>(slotNote(layout, layout.slotCount() - 1));
    if (const std::int64_t count = layout.elementCount(); count > 0) {
        for (const std::int64_t position : {std::int64_t{0}, count / 3, count - 1}) {
            const Index index = unflatten(shape, position);
            require(layout.indexAt(layout.slotOf(index)) == index, "an element is found in its slot");
            require(respelt->slotOf(index) == layout.slotOf(index), "its pattern gives the same slots");
        }
        static_cast<void>(formulaFor(layout, unflatten(shape, count - 1)));
    }
    if (layout.elementCount() > kMostSlots) return;
    const Tensor source(
        {.storage = countingBytes(bytesFor(dtype, layout.elementCount())), .dtype = dtype, .shape = shape});
    const Conversion conversion{source, layout, dtype};
    checkBackends(conversion);
    static_cast<void>(offsetCode(conversion));
    static_cast<void>(arrayCode(conversion, ArrayLibrary::NumPy));
}

std::vector<std::string> patternSeeds() {
    std::vector<std::string> seeds;
    for (const char* layout :
         {"n (c1 c0) h w -> n c1 h w c0 c0, c0=4", "... h w -> ... (w[::-1] h) 1", "n c h w -> n c[2,0,1] h w, h==4",
          "n c (r k) w -> n c (r k) w^k, k=2", "n c h w -> n (h w c), c=4 | (n1 n0) k -> n1 k n0, n0=2",
          "pad:h=1+2,w=1+1,mode=reflect | nChw8c", "same:kernel=3x3,stride=2x2,dilation=1x1", "valid:kernel=3x3",
          "OIhw4i16o4i", "NCHW16c", "T(8,128)(2,1)", "FRACTAL_Z:groups=2,c0=16", "plain"}) {
        seeds.push_back(std::string("2,3,4,4\nfloat16\n") + layout);
    }
    for (const CatalogEntry& entry : builtInCatalog()) {
        for (const Shape& shape : {Shape{4, 4, 3, 3}, Shape{5, 6}, Shape{2, 4, 2, 3, 3}}) {
            if (!entry.sourceLayout.empty() || !whyUnfit(entry, shape, DType::Int8).empty()) continue;
            seeds.push_back(shapeText(shape) + "\nint8\n" + entry.name);
            break;
        }
    }
    return seeds;
}

/// What can be typed about 96 raw bytes: a line for each field from the dtype on, in the order of kFieldTexts.
void checkShape(std::string_view input) {
    Settings settings;
    for (const FieldText& field : std::span(kFieldTexts).subspan(static_cast<std::size_t>(Field::DType))) {
        field.in(settings) = takeLine(input);
    }
    const SharedStorage bytes = countingBytes(96);
    const Listing listing = listFile({"dump", bytes, viewOf(bytes->bytes())}, {.format = "raw"});
    const Tensor tensor = readTensor(listing.tensors.front(), settings.input).tensor;
    require(parseShape(shapeText(tensor.shape())) == tensor.shape(), "a shape reads back as it is printed");
    checkBackends(makeConversion(tensor, settings.target));
}

std::vector<std::string> shapeSeeds() {
    return {"torch.float32\ntorch.Size([2, 3, 4])",
            "onnx:10\nshape=(-1, 6)",
            "int4\n1x3x4x12\nNCHW4",
            "<u2\n[2 3]\n\n0x10\n-4,1\nbig",
            "kNumberTypeInt8\n{2×4×3×4}\nNHWC\n0\n\n\nnChw8c\nbf16\n1/255\n-0.5\nlowest",
            "uint8\n()\n\n95"};
}

}  // namespace

std::vector<Target> notationTargets() {
    return {{"pattern", checkPattern, patternSeeds}, {"shape", checkShape, shapeSeeds}};
}

}  // namespace layoutscope::fuzz
