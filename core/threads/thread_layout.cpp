#include "core/threads/thread_layout.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/pasted/triton_text.h"
#include "core/layout/pasted/vocabulary.h"
#include "core/layout/stage.h"
#include "core/layout/strides.h"
#include "core/layout/vendors/rows.h"
#include "core/threads/register_table.h"

namespace layoutscope {
namespace {

RegisterTable readDeviceAxes(std::string_view text, const Shape& shape, DType dtype) {
    const Layout layout = Layout::make(text, shape, dtype);
    const Shape& device = layout.deviceShape();
    if (device.size() < 2 || sharesSlots(layout)) {
        fail("its last two device axes must be the thread and the register, but the device shape is {}",
             shapeText(device));
    }
    const std::int64_t threads = device.end()[-2];
    const std::int64_t inner = device.back();
    RegisterTable table = emptyRegisterTable(threads, layout.slotCount() / threads);
    for (std::int64_t slot = 0; slot < layout.slotCount(); ++slot) {
        const std::optional<Index> index = layout.indexAt(slot);
        if (!index) continue;
        const std::int64_t reg = slot / inner / threads * inner + slot % inner;
        table.elements[slot / inner % threads * table.registers + reg] =
            static_cast<std::int32_t>(flatten(shape, *index));
    }
    return table;
}

bool namesFragment(std::string_view text) {
    const CatalogEntry* entry = findCatalogEntry(trim(text));
    return entry != nullptr && entry->vendor == kFragmentVendor;
}

/// A fragment on several buffers. Triton counts those on the first axes and CuTe on the last, and there are few of
/// them.
RegisterTable readFragmentOfBuffers(std::string_view text, const Shape& shape, DType dtype) {
    const Shape first(shape.begin(), shape.begin() + 2);
    const Shape last(shape.end() - 2, shape.end());
    const bool isFirst = elementCount(first) > elementCount(last);
    const Shape& matrix = isFirst ? first : last;
    Shape tile(shape.size(), 1);
    std::ranges::copy(matrix, isFirst ? tile.begin() : tile.end() - 2);
    RegisterTable table = repeatedOver(readDeviceAxes(text, matrix, dtype), tile, shape);
    table.notes.push_back(fmt::format("the {} two axes, {}, are taken as the matrix, and the others count buffers",
                                      isFirst ? "first" : "last", shapeText(matrix)));
    return table;
}

/// Lays an error that marks no place at the whole text.
template <typename Work>
auto markingText(std::string_view text, const Work& work) {
    try {
        checkPastedSize(text);
        return work();
    } catch (const LayoutError&) {
        throw;
    } catch (const Error& error) {
        throw LayoutError(error.what(), {0, text.size()});
    }
}

}  // namespace

RegisterTable emptyRegisterTable(std::int64_t threads, std::int64_t registers) {
    if (checkedMultiply(threads, registers) > kMaxTileElements) {
        fail("it has {} threads of {} registers, and the limit is {} in all", withThousands(threads),
             withThousands(registers), withThousands(kMaxTileElements));
    }
    RegisterTable table{.threads = static_cast<int>(threads), .registers = static_cast<int>(registers)};
    table.elements.assign(threads * registers, ThreadLayout::kNoElement);
    return table;
}

RegisterTable repeatedOver(const RegisterTable& one, Shape tile, const Shape& shape) {
    tile.resize(shape.size(), 1);
    Shape repeats;  // The last axis first.
    for (std::size_t axis = shape.size(); axis-- > 0;) repeats.push_back(shape[axis] / tile[axis]);
    const std::int64_t count = elementCount(repeats);
    RegisterTable table = emptyRegisterTable(one.threads, one.registers * count);
    for (std::int64_t at = 0; at < std::ssize(table.elements); ++at) {
        const std::int64_t reg = at % table.registers;
        const Index repeat = unflatten(repeats, reg / one.registers);
        const std::int32_t element = one.elements[at / table.registers * one.registers + reg % one.registers];
        if (element == ThreadLayout::kNoElement) continue;
        Index index = unflatten(tile, element);
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            index[axis] += repeat[shape.size() - 1 - axis] * tile[axis];
        table.elements[at] = static_cast<std::int32_t>(flatten(shape, index));
    }
    return table;
}

struct ThreadLayout::Data {
    std::string text;
    Shape shape;
    RegisterTable table;
    std::vector<Owner> owners;             ///< Element by element.
    std::vector<std::int32_t> firstOwner;  ///< For each element, and for one past the last.

    void listOwners() {
        firstOwner.assign(elementCount(shape) + 1, 0);
        for (const std::int32_t element : table.elements) {
            if (element != kNoElement) ++firstOwner[element];
        }
        std::partial_sum(firstOwner.begin(), firstOwner.end(), firstOwner.begin());
        owners.resize(firstOwner.back());
        for (int at = table.threads * table.registers; at-- > 0;) {
            if (table.elements[at] != kNoElement)
                owners[--firstOwner[table.elements[at]]] = {at / table.registers, at % table.registers};
        }
    }
};

ThreadLayout ThreadLayout::make(std::string_view text, const Shape& shape, DType dtype) {
    auto data = std::make_shared<Data>();
    data->text = trim(text);
    data->shape = shape;
    data->table = markingText(text, [&] {
        if (const std::int64_t count = elementCount(shape); count < 1 || count > kMaxTileElements) {
            fail("a tile has 1 to {} elements, but {} has {}", withThousands(kMaxTileElements), shapeText(shape),
                 withThousands(count));
        }
        if (isTritonText(text)) return readTritonThreads(text, shape);
        if (shape.size() > 2 && namesFragment(text)) return readFragmentOfBuffers(text, shape, dtype);
        return isCuteThreads(text) ? readCuteThreads(text, shape) : readDeviceAxes(text, shape, dtype);
    });
    data->listOwners();
    return ThreadLayout(std::move(data));
}

const std::string& ThreadLayout::text() const {
    return m_data->text;
}

const Shape& ThreadLayout::shape() const {
    return m_data->shape;
}

int ThreadLayout::threadCount() const {
    return m_data->table.threads;
}

int ThreadLayout::registerCount() const {
    return m_data->table.registers;
}

int ThreadLayout::lanesPerWarp() const {
    return m_data->table.lanesPerWarp;
}

const std::vector<std::string>& ThreadLayout::notes() const {
    return m_data->table.notes;
}

std::int32_t ThreadLayout::elementAt(Owner owner) const {
    return m_data->table.elements[owner.thread * registerCount() + owner.reg];
}

std::span<const Owner> ThreadLayout::ownersOf(std::int64_t element) const {
    const std::vector<std::int32_t>& first = m_data->firstOwner;
    return std::span(m_data->owners).subspan(first[element], first[element + 1] - first[element]);
}

StatedTensor statedByThreads(std::string_view text) {
    return markingText(text, [&]() -> StatedTensor {
        if (isTritonText(text)) return statedByTritonThreads(text);
        if (isCuteThreads(text)) return statedByCuteThreads(text);
        if (!namesFragment(text)) return {};
        // A single element is padded to one whole fragment.
        const Layout smallest = Layout::make(text, {1, 1}, DType::Float16);
        const auto& step = std::get<Rearrangement>(smallest.stages().front().step);
        Shape shape(step.inputs.size(), 1);
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            for (const int factor : step.inputs[axis]) shape[axis] *= step.factors[factor].extent;
        }
        return {.shape = shape, .elementBits = 16};
    });
}

bool isPastedThreads(std::string_view text) {
    return isTritonText(text) || isCuteThreads(text);
}

StatedTensor statedTogether(StatedTensor first, const StatedTensor& second) {
    if (!first.shape) first.shape = second.shape;
    if (!first.dtype) first.dtype = second.dtype;
    if (first.elementBits == 0) first.elementBits = second.elementBits;
    for (const DType usual : {DType::UInt4, DType::UInt8, DType::Float16, DType::Float32, DType::Float64}) {
        if (!first.dtype && bitsOf(usual) == first.elementBits) first.dtype = usual;
    }
    return first;
}

std::vector<const CatalogEntry*> fragmentCatalog() {
    std::vector<const CatalogEntry*> entries;
    for (const CatalogEntry& entry : builtInCatalog()) {
        if (entry.vendor == kFragmentVendor) entries.push_back(&entry);
    }
    return entries;
}

}  // namespace layoutscope
