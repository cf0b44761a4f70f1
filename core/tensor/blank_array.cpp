#include "core/tensor/blank_array.h"

#include <array>

namespace layoutscope {
namespace {

/// One element of any dtype.
class BlankStorage final : public Storage {
public:
    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_zeros; }

private:
    alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> m_zeros{};
};

}  // namespace

StoredArray blankArray(DType dtype, const Shape& shape) {
    return {.storage = std::make_shared<BlankStorage>(),
            .dtype = dtype,
            .shape = shape,
            .strideElems = std::vector<std::int64_t>(shape.size(), 0)};
}

StoredArray asAddressed(StoredArray array) {
    if (dynamic_cast<const BlankStorage*>(array.storage.get()) != nullptr) array.strideElems.clear();
    return array;
}

}  // namespace layoutscope
