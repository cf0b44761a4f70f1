#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/trace/code_scales.h"
#include "core/convert/converter.h"
#include "core/convert/slots.h"
#include "core/convert/target.h"
#include "core/io/input.h"
#include "core/io/reader.h"
#include "core/layout/catalog.h"
#include "core/layout/description.h"
#include "core/layout/strides.h"
#include "core/report/code/code.h"
#include "core/session/settings.h"
#include "core/tensor/dtype_names.h"
#include "core/threads/access_words.h"
#include "core/threads/spellings.h"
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

void checkLayout(const Layout& layout, DType dtype) {
    const Shape& shape = layout.shape();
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
            const std::optional<Index> found = layout.indexAt(layout.slotOf(index));
            require(found == index || (found && sharesSlots(layout) && layout.slotOf(*found) == layout.slotOf(index)),
                    "an element is found in its slot");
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

/// A shape, a dtype and a layout, each on a line.
void checkPattern(std::string_view input) {
    const Shape shape = parseShape(takeLine(input));
    const DType dtype = parseDType(takeLine(input));
    checkLayout(Layout::make(input, shape, dtype), dtype);
}

/// A shape on a line, for text that has none, and a layout.
void checkPasted(std::string_view input) {
    const Shape typed = parseShape(takeLine(input));
    const StatedTensor stated = statedByLayout(input);
    const DType dtype = stated.dtype.value_or(DType::Float16);
    const Layout layout = Layout::make(input, stated.shape.value_or(typed), dtype);
    checkLayout(layout, dtype);
    if (layout.elementCount() > kMostSlots) return;
    for (const std::string& text : {cuteText(layout), linearText(layout)}) {
        require(text.empty() || slotsOfElements(Layout::make(text, layout.shape(), dtype)) == slotsOfElements(layout),
                "another spelling gives the same slots");
    }
}

std::vector<std::string> pastedSeeds() {
    std::vector<std::string> seeds;
    for (const char* text :
         {"((_2,_4),8):((_1,_20),2)",
          "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
          "(?,8):(0,-1)",
          "SW_2_0_-2 o 3 o (4, 4):(4, 1)",
          "tensor<ptr<f16, smem, align<1024>, S<1,4,3>> o (16,16):(16,1)>",
          "[0] sA: `(2,2):(1,2)` // (m,k)",
          "(2,2):(1,2)\n+---+\n| 0 |",
          "Shape: f32[2,2]{0,1}",
          "(3,2):(2,3) | pad:offset=1",
          "%p = bf16[3,4,5]{1,2,0:T(*,8,4)(2,1)L(64)E(16)S(1)} parameter(0)",
          ("#s = #ttg.swizzled_shared<{vec = 2, perPhase = 2, maxPhase = 4, order = [1, 0]}>\n"
           "!ttg.memdesc<3x8x8xf32, #s, #ttg.shared_memory, mutable, 3x8x8>"),
          "#ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = true, elementBitWidth = 32}>",
          "#ttg.shared_linear<{offset = [[0, 1], [1, 1], [2, 0]]}, alignment = 16>",
          R"ir(!cute.memref<f16, smem, align<1024>, S<1,4,3>, "(16,16):(16,1)">)ir",
          "Tensor<0x7f00@gmem o (2,2):(1,2)>",
          "tensor(raw_ptr(0x7f00: i32, gmem) o 2:1, data=\n[ 0, ],\n[ 1, ])",
          "ComposedLayout(Swizzle(1,0,1),0,Layout((2, 2),(2, 1)))",
          "shared_memory_descriptor<fp16, [4, 8], SwizzledSharedLayout(2, 1, max_phase=4, order=(1, 0)), [2, 8, 8]>",
          "s: gl.constexpr = gl.PaddedSharedLayout([[8, 2]], [[0, 1], [1, 0]], [], shape=[2, 2])  # padded\ns",
          ("#s = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 4, order = [1, 0]}>\n"
           "%a = ttg.memdesc_subslice %0[0, 2] : !ttg.memdesc<4x4xf16, #s> -> !ttg.memdesc<4x2xf16, #s, 4x4>"),
          "#ttg.padded_shared<[8:+1, 32:+4] {order = [1, 0], shape = [8, 8]}>",
          "#ttg.amd_rotating_shared<{vec = 2, perPhase = 1, maxPhase = 2, order = [0, 1]}>"}) {
        seeds.push_back(std::string("8,8\n") + text);
    }
    return seeds;
}

/// A shape and a memory layout, each on a line, and a thread layout.
void checkThreads(std::string_view input) {
    const Shape typed = parseShape(takeLine(input));
    const std::string memory = takeLine(input);
    const ThreadLayout threads =
        ThreadLayout::make(input, statedByThreads(input).shape.value_or(typed), DType::Float16);
    const Shape& shape = threads.shape();
    if (std::int64_t{threads.threadCount()} * threads.registerCount() + elementCount(shape) > 4 * kMostSlots) return;
    for (const std::string& text : {cuteText(threads), linearText(threads)}) {
        if (text.empty()) continue;
        const ThreadLayout respelt = ThreadLayout::make(text, shape, DType::Float16);
        for (std::int64_t element = 0; element < elementCount(shape); ++element) {
            require(std::ranges::equal(respelt.ownersOf(element), threads.ownersOf(element)),
                    "another spelling gives the same owners");
        }
    }
    const TileAccess access(threads, Layout::make(memory, shape, DType::Float16), DType::Float16,
                            accessOptionsOf(threads));
    static_cast<void>(describeSectors(access));
    for (const Remedy& remedy : findRemedies(access)) {
        const Layout mended = Layout::make(remedy.layout, shape, DType::Float16);
        require(!TileAccess(threads, mended, DType::Float16, access.options()).hasConflicts(), "a remedy works");
    }
}

std::vector<std::string> threadSeeds() {
    std::vector<std::string> seeds;
    for (const char* text :
         {"((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))", "LDMATRIX",
          "Tiler MN: (16:1,8:1) TV Layout tiled: (32,4):(4,1)",
          "Tiler_MN: (8,8) TiledLayout_TV: ((4,8),2):((16,1),8) ValLayoutSrc: ((8,4),8):((8,0),1) ValueType: 16b",
          "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [16, 2], warpsPerCTA = [1, 2], order = [1, 0]}>",
          "#m = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 1], instrShape = [16, 8]}>\n"
          "tensor<16x32xf16, #ttg.dot_op<{opIdx = 0, parent = #m, kWidth = 2}>>",
          "#ttg.slice<{dim = 0, parent = #ttg.amd_mfma<{version = 3, warpsPerCTA = [1, 1, 1], instrShape = [16, 16, "
          "16], isTransposed = true}>}>",
          "#ttg.amd_wmma<{version = 3, isTranspose = true, ctaLayout = {register = [[0, 1]], warp = [[1, 0]]}}>",
          "w = AMDWMMALayout(1, False, [[0, 1]])\n<['16', '32'], fp16, DotOperandLayout(1, parent=w, k_width=16)>",
          "#ttg.linear<{register = [[0, 1]], lane = [[0, 2], [0, 4], [1, 0], [2, 1], [0, 0]], warp = [], block = "
          "[]}>"}) {
        seeds.push_back(std::string("16,32\nplain\n") + text);
    }
    return seeds;
}

std::vector<std::string> patternSeeds() {
    std::vector<std::string> seeds;
    for (const char* layout :
         {"n (c1 c0) h w -> n c1 h w c0 c0, c0=4", "... h w -> ... (w[::-1] h) 1", "n c h w -> n c[2,0,1] h w, h==4",
          "n c (r k) w -> n c (r k) w^k, k=2", "n c h w -> n (h w c), c=4 | (n1 n0) k -> n1 k n0, n0=2",
          "pad:h=1+2,w=1+1,mode=reflect | nChw8c", "same:kernel=3x3,stride=2x2,dilation=1x1", "valid:kernel=3x3",
          "OIhw4i16o4i", "NCHW16c", "T(8,128)(2,1)", "FRACTAL_Z:groups=2,c0=16", "plain", "strides:50,-16,4,1",
          "n c h w -> n c h w^c^h"}) {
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

/// A dump's name, and then the JSON that records its run's scales.
void checkLayer(std::string_view input) {
    const std::string text = takeLine(input);
    const tracing::LayerName name(text);
    require(text.starts_with(name.title), "its title is the start of the name");
    require(name.title.find(name.stem) != std::string::npos, "its stem is a part of that");
    for (const auto& [dump, rescale] : tracing::scalesRecordedIn(input))
        require(std::isfinite(rescale.scale) && rescale.scale > 0, "a scale can be divided by");
}

std::vector<std::string> layerSeeds() {
    return {
        "12_ConvRelu_out0.bin\n"
        R"({"12_ConvRelu_out0": {"scale": 0.5, "zero_point": 3}})",
        "Conv2D.res2a.35.3.1700000000123456/input.1\n"
        R"({"encodings": [{"name": "res2a", "scale": 1e-3, "offset": -128}]})",
        "layer4.0.downsample.1.npy.gz\n{}"};
}

}  // namespace

std::vector<Target> notationTargets() {
    return {{"pattern", checkPattern, patternSeeds},
            {"pasted", checkPasted, pastedSeeds},
            {"threads", checkThreads, threadSeeds},
            {"shape", checkShape, shapeSeeds},
            {"layer", checkLayer, layerSeeds}};
}

}  // namespace layoutscope::fuzz
