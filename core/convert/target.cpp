#include "core/convert/target.h"

#include <cmath>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/catalog.h"
#include "core/layout/pasted.h"
#include "core/layout/strides.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

double parseFactor(Field field, std::string_view what, std::string_view text, double whenEmpty) {
    if (trim(text).empty()) return whenEmpty;
    const std::vector<std::string_view> parts = split(text, '/');
    const std::optional<double> numerator = parseReal(parts.front());
    const std::optional<double> denominator = parts.size() == 1 ? 1.0 : parseReal(parts.back());
    if (parts.size() > 2 || !numerator || !denominator || !std::isfinite(*numerator / *denominator)) {
        throw FieldError(field, fmt::format("the {} '{}' is not a finite number like 0.5, -3e2 or 1/255", what, text));
    }
    return *numerator / *denominator;
}

}  // namespace

void expandOperatorName(std::string& from, std::string& to) {
    const auto operatorCalled = [](std::string_view name) {
        const CatalogEntry* entry = findCatalogEntry(trim(name));
        return entry != nullptr && !entry->sourceLayout.empty() ? entry : nullptr;
    };
    const CatalogEntry* reading = operatorCalled(from);
    const CatalogEntry* writing = operatorCalled(to);
    if (reading == nullptr && trim(from).empty()) reading = writing;
    if (writing == nullptr && trim(to).empty()) writing = reading;
    if (reading != nullptr) from = reading->sourceLayout;
    if (writing != nullptr) to = writing->pattern;
}

Conversion makeConversion(const Tensor& source, const TargetDescription& target) {
    const StatedTensor stated = blaming(Field::To, [&] { return statedByLayout(target.to); });
    const DType dtype = trim(target.cast).empty() ? stated.dtype.value_or(source.dtype())
                                                  : blaming(Field::Cast, [&] { return parseDType(target.cast); });
    const Layout layout = trim(target.to).empty()
                              ? Layout::plain(source.shape())
                              : blaming(Field::To, [&] { return Layout::make(target.to, source.shape(), dtype); });
    blaming(Field::To, [&] { checkWritable(layout); });
    CastOptions cast{.saturate = target.saturate};
    if (!trim(target.scale).empty() || !trim(target.bias).empty()) {
        cast.rescale = Rescale{.scale = parseFactor(Field::Scale, "scale", target.scale, 1),
                               .bias = parseFactor(Field::Bias, "bias", target.bias, 0)};
    }
    const std::uint64_t fillBits =
        trim(target.fill).empty() ? 0 : blaming(Field::Fill, [&] { return parseFill(target.fill, dtype); });
    return {.source = source, .layout = layout, .dtype = dtype, .cast = cast, .fillBits = fillBits};
}

}  // namespace layoutscope
