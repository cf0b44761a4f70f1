// A quantised checkpoint, written so that a small change gives another valid one:
//
//     config.json                 the name of its config
//     {"quantization_config"...}  the config
//     w.scales F32 1,8 abcd       for each tensor: name, type, shape, and bytes that repeat to fill it

#include "core/base/fail.h"
#include "core/io/names.h"
#include "core/io/reader.h"
#include "core/io/schemes/schemes.h"
#include "core/tensor/dtype_names.h"
#include "core/values/file_values.h"
#include "tests/fuzz/targets.h"
#include "tests/support/format_samples.h"
#include "tests/support/packed_samples.h"

namespace layoutscope::fuzz {
namespace {

using namespace samples;

constexpr std::int64_t kMostStoredElements = 1 << 12;
constexpr std::size_t kMostTensorLines = 16;

TensorEntry entryOfLine(std::string_view line) {
    const auto takeField = [&] {
        const std::string_view field = line.substr(0, line.find(' '));
        line.remove_prefix(std::min(field.size() + 1, line.size()));
        return field;
    };
    const std::string name = validUtf8(takeField());
    const std::optional<DType> dtype = dtypeFromName(Framework::Safetensors, takeField());
    const Shape shape = parseShape(takeField());
    if (!dtype || elementCount(shape) > kMostStoredElements) fail("the line is no small tensor");
    std::string bytes(bytesFor(*dtype, elementCount(shape)), '\0');
    for (std::size_t i = 0; i < bytes.size() && !line.empty(); ++i) bytes[i] = line[i % line.size()];
    return viewEntry(name,
                     {.storage = Buffer::copyOf(std::as_bytes(std::span(bytes))), .dtype = *dtype, .shape = shape});
}

void checkQuantisation(std::string_view input) {
    const std::string configName = takeLine(input);
    if (configName != "config.json" && configName != "quantize_config.json" && configName != "quant_config.json" &&
        configName != "hf_quant_config.json") {
        fail("no config has that name");
    }
    const ScratchFolder folder;
    folder.write(configName, takeLine(input));
    Listing listing{.path = folder.path() / "model.safetensors", .format = "safetensors"};
    while (!input.empty() && listing.tensors.size() < kMostTensorLines) {
        TensorEntry entry = entryOfLine(takeLine(input));
        if (std::ranges::count(listing.tensors, entry.name, &TensorEntry::name) > 0) fail("a name occurs twice");
        addEntry(listing, std::move(entry));
    }
    findQuantisedWeights(listing);
    if (std::ranges::none_of(listing.tensors, [](const TensorEntry& entry) { return entry.quantised != nullptr; }))
        fail("nothing is quantised");
    for (const TensorEntry& entry : listing.tensors) {
        if (!entry.quantised) continue;
        const Tensor values = readValues(entry, {}).values.whole();
        require(values.shape() == entry.quantised->shape, "values are as they were listed");
        require(elementCount(values.shape()) <= 64 * elementCount(entry.shape), "each value has a bit of its own");
        static_cast<void>(values.stored().storage->bytes());
    }
}

std::vector<std::string> quantisationSeeds() {
    const auto model = [](const std::string& method, const std::string& settings, const std::string& tensors) {
        return "config.json\n" + quantisationConfig(method, settings) + '\n' + tensors;
    };
    const auto compressed = [&](const std::string& format, const std::string& weights, const std::string& tensors) {
        return model("compressed-tensors",
                     fmt::format(R"("format": "{}", "ignore": ["re:.*head$"], "config_groups": {{"g": )"
                                 R"({{"targets": ["Linear"], "weights": {{{}}}}}}})",
                                 format, weights),
                     tensors);
    };
    const std::string gptq = "w.qweight I32 4,8 abc\nw.qzeros I32 1,1 w\nw.scales F16 1,8 0\nw.g_idx I32 32";
    const std::string awq = "w.qweight I32 32,1 abc\nw.qzeros I32 2,1 w\nw.scales F16 2,8 0";
    const std::string nvfp4 = "w.weight U8 2,16 abc\nw.weight_scale F8_E4M3 2,2 8\nw.weight_scale_2 F32 () 0";
    const std::string mlx = R"({"quantization": {"group_size": 64, "bits": 4, "w": {"bits": 3, "group_size": 32}}})";
    const std::string state = R"({"blocksize": 64, "shape": [2, 64], "nested_blocksize": 256, "nested_offset": 0.5})";
    return {
        model("gptq", R"("bits": 4, "group_size": 32, "dynamic": {"+:x.*": {"bits": 8}})", gptq),
        "quantize_config.json\n{\"bits\": 4, \"group_size\": -1, \"checkpoint_format\": \"gptq_v2\"}\n" + gptq,
        model("awq", R"("bits": 4, "group_size": 16, "version": "gemm")", awq),
        "quant_config.json\n{\"w_bit\": 4, \"q_group_size\": 16}\n" + awq,
        "hf_quant_config.json\n{\"quantization\": {\"quant_algo\": \"NVFP4\", \"group_size\": 16}}\n" + nvfp4,
        model("fp8", R"("weight_block_size": [2, 4])", "w.weight F8_E4M3 3,8 abc\nw.weight_scale_inv F32 2,2 0"),
        model("mxfp4", "", "w.down_proj_blocks U8 2,3,1,16 abc\nw.down_proj_scales U8 2,3,1 z"),
        model("bitsandbytes", R"("load_in_8bit": true)", "w.weight I8 2,4 abc\nw.SCB F32 2 0\nw.weight_format U8 ()"),
        model("bitsandbytes", "",
              fmt::format("w.weight U8 64,1 abc\nw.weight.absmax U8 2 a\nw.weight.quant_map F32 16 012\n"
                          "w.weight.nested_absmax F32 1 0\nw.weight.nested_quant_map F32 256 012\n"
                          "w.weight.quant_state.bitsandbytes__nf4 U8 {} {}",
                          state.size(), state)),
        compressed("pack-quantized", R"("num_bits": 4, "strategy": "group", "group_size": 16, "symmetric": false)",
                   "w.weight_packed I32 8,4 abc\nw.weight_scale F16 8,2 0\nw.weight_zero_point I32 1,2 a\n"
                   "w.weight_shape I64 2 " +
                       u64(8) + u64(32)),
        compressed("nvfp4-pack-quantized",
                   R"("num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": 16)",
                   "w.weight_packed U8 2,16 abc\nw.weight_scale F8_E4M3 2,2 8\nw.weight_global_scale F32 1 0"),
        compressed("int-quantized", R"("num_bits": 8, "strategy": "channel")",
                   "w.weight I8 2,4 abc\nw.weight_scale F32 2,1 0"),
        "config.json\n" + mlx + "\nw.weight U32 2,6 abc\nw.scales F16 2,2 0\nw.biases F16 2,2 1"};
}

}  // namespace

std::vector<Target> quantisationTargets() {
    return {{"quantisation", checkQuantisation, quantisationSeeds}};
}

}  // namespace layoutscope::fuzz
