// Each output has a stream of codes, padded to whole blocks, and a stream of zero points, padded to a whole byte.

#include "core/io/formats/onnx_nbits.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/graph_scales.h"
#include "core/io/quantisation.h"

namespace layoutscope {
namespace {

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

}  // namespace

void attachNBits(TensorEntry& codes, const NBitsOperator& op) {
    if (!codes.load) return;
    try {
        codes.quantised = std::make_shared<const QuantisedWeight>(weightOf(codes, op));
    } catch (const Error& error) {
        refuseScales(codes, error.what());
    }
}

}  // namespace layoutscope
