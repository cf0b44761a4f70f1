#include "core/analysis/explain/suspect.h"

#include "core/io/shape_fit.h"
#include "core/layout/pasted.h"
#include "core/values/file_values.h"

namespace layoutscope {

InputDescription withShapeIfNeeded(InputDescription description, const TensorEntry& entry, const Shape& shape) {
    const bool lacksShape = !entry.logicalShape && (entry.raw || !entry.layout.empty() || !description.from.empty());
    if (description.shape.empty() && lacksShape) description.shape = shapeArgument(shape);
    return description;
}

SuspectInput readSuspect(const TensorEntry& entry, InputDescription description, const Shape& referenceShape) {
    const bool labelled = entry.dtype || !description.dtype.empty() ||
                          blaming(Field::From, [&] { return statedByLayout(description.from); }).dtype;
    if (!labelled) {
        if (!description.from.empty() || !description.strides.empty() || !description.byteOrder.empty()) {
            throw FieldError(Field::DType, "a layout, strides or a byte order need a dtype to go with them");
        }
        description.dtype = "uint8";
        description.shape.clear();
    }
    if (!description.from.empty() || !entry.layout.empty())
        description = withShapeIfNeeded(description, entry, referenceShape);
    const auto [values, notes] = readValues(entry, description);
    return {.suspect = {values.whole(), labelled, std::make_shared<const Values>(values)}, .notes = notes};
}

}  // namespace layoutscope
