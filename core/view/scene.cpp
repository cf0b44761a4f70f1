#include "core/view/scene.h"

#include "core/base/text.h"

namespace layoutscope {
namespace {

bool isPlain(const Layout& layout) {
    return equalsIgnoringCase(layout.text(), "plain");
}

std::vector<DeviceAxis> axesOf(const Layout& layout, const Layout& other) {
    std::vector<DeviceAxis> axes = deviceAxes(layout);
    if (!isPlain(layout)) return axes;
    const std::vector<std::string> names = logicalAxisNames(other);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) axes[axis].name = names[axis];
    return axes;
}

std::uint64_t expectedPadding(std::string_view fill, DType dtype) {
    try {
        return trim(fill).empty() ? 0 : parseFill(fill, dtype);
    } catch (const Error&) {
        return 0;  // A fill that the source cannot hold was meant for the result alone.
    }
}

}  // namespace

Scene makeScene(const Conversion& conversion, const Converter& converter, std::string_view fill,
                const std::stop_token& stop) {
    const Tensor& source = conversion.source;
    return {
        .conversion = conversion,
        .buffers = {ShownBuffer::ofSource(source, expectedPadding(fill, source.dtype()), {}, stop),
                    ShownBuffer::ofResult(conversion, converter, {}, stop)},
        .axes = {axesOf(source.layout(), conversion.layout), axesOf(conversion.layout, source.layout())},
        .host = isPlain(conversion.layout) && !isPlain(source.layout()) ? Side::Result : Side::Source,
        .sample = sampleStatistics(source),
    };
}

}  // namespace layoutscope
