#include "core/convert/when_read.h"

#include "core/convert/converter.h"
#include "core/layout/strides.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"
#include "core/tensor/spill_buffer.h"

namespace layoutscope {
namespace {

/// Fewer slots are mapped one by one sooner than a conversion is planned.
constexpr std::int64_t kFewestPlannedSlots = 128;

}  // namespace

StoredArray heldIfSmall(const StoredArray& computed) {
    const Tensor tensor(computed);
    const Conversion copy{tensor, tensor.layout(), computed.dtype};
    return copy.resultBytes() > kMostHeldBytes ? computed : Converter("cpu").convert(copy).tensor.stored();
}

StoredArray rearranged(const Tensor& source, const Layout& layout) {
    const Conversion conversion{source, layout, source.dtype()};
    const Converter converter("cpu");
    if (conversion.resultBytes() <= kMostHeldBytes) return converter.convert(conversion).tensor.stored();
    if (bitsOf(source.dtype()) == 4) {
        checkWritable(layout);
        const auto buffer = std::make_shared<SpillBuffer>(conversion.resultBytes());
        converter.convert(conversion, conversion.allSlots(), buffer->writable());
        return {.storage = buffer, .dtype = source.dtype(), .shape = layout.deviceShape()};
    }
    const bool keepsSlots = layout.text() == "plain" && source.layout().text() == "plain";
    const auto convert = [conversion, converter, keepsSlots](std::int64_t first, std::int64_t count, std::byte* out) {
        if (count >= kFewestPlannedSlots) {
            const auto bytes = static_cast<std::size_t>(bytesFor(conversion.dtype, count));
            converter.convert(conversion, {first, first + count}, {out, bytes});
            return;
        }
        const auto bitsAt = [&](std::int64_t slot) -> std::uint64_t {
            if (keepsSlots) return conversion.source.stored().bitsAt(slot);
            const std::optional<Index> index = conversion.layout.indexAt(slot);
            return index ? conversion.source.bitsAt(*index) : 0;
        };
        for (std::int64_t i = 0; i < count; ++i) storeElement(out, i, bitsOf(conversion.dtype), bitsAt(first + i));
    };
    return computedArray(source.dtype(), layout.deviceShape(), convert, source.stored().storage);
}

}  // namespace layoutscope
