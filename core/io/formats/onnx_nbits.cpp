#include "core/io/formats/onnx_nbits.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/graph_scales.h"
#include "core/io/quantisation.h"

namespace layoutscope {
namespace {

/// Each output has a stream of codes, padded to whole blocks, and a stream of zero points, padded to a whole byte.
QuantisedWeight weightOf(const TensorEntry& codes, const NBitsOperator& op) {
    if (op.bits < 2 || op.bits > 8 || op.outputs < 1 || op.inputs < 1 || op.blockSize < 1 || op.blockSize % 8 != 0) {
        fail("MatMulNBits cannot have N={}, K={}, bits={} and block_size={}", op.outputs, op.inputs, op.bits,
             op.blockSize);
    }
    const Shape shape{op.outputs, op.inputs};
    static_cast<void>(elementCount(shape));
    const auto loadScales = loaderOf(op.scales);
    const auto loadZeros = loaderOf(op.zeroPoints);
    const auto loadGroups = loaderOf(op.groupIndex);
    const int bits = static_cast<int>(op.bits);
    const std::int64_t blocks = (op.inputs - 1) / op.blockSize + 1;
    const std::int64_t codeRowBytes = checkedMultiply(checkedMultiply(blocks, op.blockSize / 8), bits);
    const std::int64_t zeroRowBytes = ceilDiv(blocks * bits, std::int64_t{8});
    // HQQ writes zero points as floats, one for each block.
    const bool packedZeros = loadZeros && op.zeroPoints->dtype == DType::UInt8;
    const auto requireRows = [&](const TensorEntry& part, std::string_view what, std::int64_t rowElems) {
        if (elementCount(part.shape) == checkedMultiply(op.outputs, rowElems)) return;
        fail("MatMulNBits with N={}, K={}, bits={} and block_size={} needs {} rows of {} for its {}, but they are {}",
             op.outputs, op.inputs, bits, op.blockSize, op.outputs, rowElems, what, shapeText(part.shape));
    };
    if (codes.dtype != DType::UInt8) fail("the codes of MatMulNBits must be stored as uint8");
    requireRows(codes, "codes", codeRowBytes);
    requireRows(*op.scales, "scales", blocks);
    if (loadZeros) requireRows(*op.zeroPoints, "zero points", packedZeros ? zeroRowBytes : blocks);

    const std::string name = fmt::format("MatMulNBits {}-bit", bits);
    const auto describe = [=, loadCodes = codes.load, blockSize = op.blockSize] {
        const auto streams = [&](const StoredArray& bytes, std::int64_t rowBytes) {
            return Fields{.words = bytes, .bits = bits, .strideBits = {8 * rowBytes, bits}};
        };
        Quantisation described{.name = name,
                               .shape = shape,
                               .codes = streams(loadCodes(), codeRowBytes),
                               .block = {1, blockSize},
                               .scales = Fields::of(loadScales())};
        if (loadZeros) {
            described.zeros = packedZeros ? streams(loadZeros(), zeroRowBytes) : Fields::of(loadZeros());
        } else {
            described.zeroPoint = 1 << (bits - 1);
        }
        if (loadGroups) described.groupIndex = Fields::of(loadGroups());
        return described;
    };
    return {.scheme = name,
            .shape = shape,
            .parts = partNames({op.scales, op.zeroPoints, op.groupIndex}),
            .describe = describe};
}

/// The flattened weight in blocks, with the first code of each byte in its high nibble.
QuantisedWeight bnbWeightOf(const TensorEntry& codes, const NBitsOperator& op) {
    constexpr std::array kFp4Levels{0.0F,  1 / 192.0F,  2 / 3.0F,  1.0F,  1 / 3.0F,  0.5F,  1 / 6.0F,  0.25F,
                                    -0.0F, -1 / 192.0F, -2 / 3.0F, -1.0F, -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F};
    if (op.outputs < 1 || op.inputs < 1 || op.blockSize < 1 || codes.dtype != DType::UInt8)
        fail("MatMulBnb4 needs codes in uint8, and cannot have N={}, K={} and block_size={}", op.outputs, op.inputs,
             op.blockSize);
    const Shape shape{op.outputs, op.inputs};
    const std::int64_t blocks = (elementCount(shape) - 1) / op.blockSize + 1;
    if (elementCount(op.scales->shape) != blocks)
        fail("MatMulBnb4 has {} scales for {} blocks", elementCount(op.scales->shape), blocks);
    const bool isNormal = op.levels == NBitsOperator::Levels::Nf4;
    const std::string name = isNormal ? "NF4" : "bitsandbytes FP4";
    const auto describe = [=, loadCodes = codes.load, loadScales = loaderOf(op.scales), blockSize = op.blockSize] {
        const std::array<float, 16> levels = isNormal ? kNormalLevels : kFp4Levels;
        return Quantisation{.name = name,
                            .shape = shape,
                            .codes = {.words = loadCodes(), .bits = 4, .order = {1, 0}},
                            .block = shape[1] % blockSize == 0 ? Shape{1, blockSize} : Shape{blockSize},
                            .scales = Fields::of(loadScales()),
                            .codeBook = {levels.begin(), levels.end()}};
    };
    return {.scheme = name, .shape = shape, .parts = partNames({op.scales}), .describe = describe};
}

}  // namespace

void attachNBits(TensorEntry& codes, const NBitsOperator& op) {
    if (!codes.load) return;
    try {
        codes.quantised = std::make_shared<const QuantisedWeight>(
            op.levels == NBitsOperator::Levels::Even ? weightOf(codes, op) : bnbWeightOf(codes, op));
    } catch (const Error& error) {
        refuseScales(codes, error.what());
    }
}

}  // namespace layoutscope
