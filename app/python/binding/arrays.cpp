#include "app/python/binding/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/formats/npy.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::python {
namespace {

namespace nb = nanobind;

/// Its last owner takes the GIL to let go of it, on any thread.
using Foreign = nb::ndarray<nb::ro>;

class BorrowedStorage final : public Storage {
public:
    BorrowedStorage(Foreign owner, std::span<const std::byte> bytes) : m_owner(std::move(owner)), m_bytes(bytes) {}

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes; }

private:
    Foreign m_owner;
    std::span<const std::byte> m_bytes;
};

NumPyType typeOf(const Foreign& array, const std::string& stated) {
    if (stated.empty()) {
        const auto [code, bits, lanes] = array.dtype();
        const std::optional<DType> dtype = dtypeFromDlPack(code, bits);
        if (!dtype || lanes != 1 || bits < 8)
            fail("the DLPack type {},{} in {} lanes is not supported", code, bits, lanes);
        return {.dtype = *dtype};
    }
    const bool bigEndian = stated.starts_with('>');
    const auto* named = std::ranges::find(kDTypes, stated.substr(bigEndian ? 1 : 0), &DTypeInfo::name);
    const NumPyType type = named != kDTypes.end() ? NumPyType{named->dtype, bigEndian} : parseNumPyType(stated);
    if (!type.unsupported.empty()) throw Error(type.unsupported);
    return type;
}

/// In elements from element (0, 0, ...): the first that the array uses, and one past the last.
std::pair<std::int64_t, std::int64_t> reachOf(const Shape& shape, const std::vector<std::int64_t>& strideElems) {
    if (elementCount(shape) == 0) return {};
    std::pair<std::int64_t, std::int64_t> reach{0, 1};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        std::int64_t& end = strideElems[axis] < 0 ? reach.first : reach.second;
        end = checkedAdd(end, checkedMultiply(strideElems[axis], shape[axis] - 1));
    }
    return reach;
}

}  // namespace

BorrowedArray::BorrowedArray(nb::handle source, const std::string& type, bool packed) {
    Foreign foreign;
    if (!nb::try_cast(source, foreign, /*convert=*/false)) fail("it gave no elements by DLPack or the buffer protocol");
    const NumPyType found = typeOf(foreign, type);
    const std::int64_t width = unpackedBytesOf(found.dtype);
    if (std::cmp_not_equal(foreign.itemsize(), width)) fail("its elements are not as wide as {}", nameOf(found.dtype));
    StoredArray array{.dtype = found.dtype,
                      .shape = {foreign.shape_ptr(), foreign.shape_ptr() + foreign.ndim()},
                      .strideElems = {foreign.stride_ptr(), foreign.stride_ptr() + foreign.ndim()},
                      .bigEndian = found.bigEndian,
                      .bytePerNibble = bitsOf(found.dtype) == 4 && !packed};
    const auto [begin, end] = reachOf(array.shape, array.strideElems);
    if (end > begin && foreign.data() == nullptr) fail("its memory has been freed");
    const std::span bytes(static_cast<const std::byte*>(foreign.data()) + begin * width, (end - begin) * width);
    array.offsetBytes = -begin * width;
    if (packed) {
        if (array.shape.empty() || (array.shape.back() > 1 && array.strideElems.back() != 1))
            fail("packed 4-bit elements need a last axis that is contiguous");
        for (std::int64_t& stride : array.strideElems) stride *= 2;
        array.strideElems.back() = 1;
        array.shape.back() *= 2;
    }

    storage = std::make_shared<BorrowedStorage>(foreign, bytes);
    const int device = foreign.device_type();
    if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value) {
        cardNumber = foreign.device_id();
        card.emplace(gpu::runtimeTransfers(cardNumber), gpu::Allocation(storage, const_cast<std::byte*>(bytes.data())),
                     std::ssize(bytes));
        storage = card->storage;
    } else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
        fail("it is on a device of DLPack's type {}, which is neither the CPU nor CUDA; copy it to the host", device);
    }
    array.storage = storage;
    entry = viewEntry("", std::move(array));
    entry.note = found.note;
    if (found.unnamed) entry.dtype.reset();
}

nb::object MadeArray::exported(bool typed) const {
    const bool packed = bitsOf(dtype) == 4;
    nb::dlpack::dtype type{.code = static_cast<std::uint8_t>(nb::dlpack::dtype_code::Int),
                           .bits = static_cast<std::uint8_t>(8 * unpackedBytesOf(dtype)),
                           .lanes = 1};
    if (packed) {
        type = nb::dtype<std::uint8_t>();
    } else if (typed) {
        const std::optional<FrameworkDType> named = dtypeIn(Framework::DlPack, dtype);
        if (!named) fail("DLPack has no {}", nameOf(dtype));
        type.code = static_cast<std::uint8_t>(*parseInteger(split(named->code, ',').front()));
    }
    std::vector<std::size_t> extents(shape.begin(), shape.end());
    if (packed) extents = {static_cast<std::size_t>(bytesFor(dtype, elementCount(shape)))};
    using Owner = std::shared_ptr<const Storage>;
    const nb::capsule keeper(new Owner(owner), [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
    return nb::cast(nb::ndarray<nb::array_api>(
        const_cast<std::byte*>(data), extents.size(), extents.data(), keeper, nullptr, type,
        cardNumber ? nb::device::cuda::value : nb::device::cpu::value, cardNumber.value_or(0)));
}

MadeArray madeArrayOf(const Tensor& tensor) {
    const StoredArray& stored = tensor.stored();
    return {.owner = stored.storage, .data = stored.data(), .dtype = stored.dtype, .shape = stored.shape};
}

}  // namespace layoutscope::python
