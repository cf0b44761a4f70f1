#include "core/io/formats/narrow_elements.h"

#include "core/tensor/computed_storage.h"

namespace layoutscope {
namespace {

StoredArray unpacked(const StoredArray& bytes, const Shape& shape, const NarrowPacking& packing) {
    const bool extendsSign = formatOf(packing.dtype).kind == NumberKind::Signed && bitsOf(packing.dtype) > packing.bits;
    const auto unpack = [bytes, packing, sign = extendsSign ? 1 << (packing.bits - 1) : 0](
                            std::int64_t first, std::int64_t count, std::byte* out) {
        const std::byte* data = bytes.data();
        for (std::int64_t i = 0; i < count; ++i) {
            const std::int64_t bit = (first + i) * packing.bits;
            const std::int64_t shift = packing.highBitsFirst ? 8 - packing.bits - bit % 8 : bit % 8;
            const int lastByte = std::to_integer<int>(data[(bit + packing.bits - 1) / 8]);
            const int code = (std::to_integer<int>(data[bit / 8]) | lastByte << 8) >> shift & ((1 << packing.bits) - 1);
            out[i] = static_cast<std::byte>((code ^ sign) - sign);
        }
    };
    return computedArray(packing.dtype, shape, unpack, bytes.storage);
}

}  // namespace

const NarrowPacking* widenedFrom(const TensorEntry& entry) {
    for (const NarrowPacking* packing : {&kInt2Packing, &kUInt2Packing, &kUInt3Packing}) {
        if (entry.encoding == packing->encoding) return packing;
    }
    return nullptr;
}

TensorEntry narrowEntry(const TensorEntry& bytes, const Shape& shape, const NarrowPacking& packing) {
    if (!bytes.load) return unsupportedEntry(bytes.name, shape, bytes.unsupported);
    return decodedEntry(bytes.name, packing.dtype, shape, std::string(packing.encoding),
                        [load = bytes.load, shape, packing] { return unpacked(load(), shape, packing); });
}

}  // namespace layoutscope
