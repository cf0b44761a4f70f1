#pragma once

// What the drop-down lists offer for some typed text.

#include "core/convert/conversion.h"
#include "ui/fields/field_box.h"

namespace layoutscope {

[[nodiscard]] std::vector<Choice> dtypeChoices(const QString& query);
/// The catalog. With a conversion, those entries that cannot hold its result come last, and say why.
[[nodiscard]] std::vector<Choice> layoutChoices(const QString& query, const Conversion* conversion);
/// The catalog, and then the formats of video frames, which can only be read.
[[nodiscard]] std::vector<Choice> storedLayoutChoices(const QString& query);
[[nodiscard]] std::vector<Choice> fragmentChoices(const QString& query);
[[nodiscard]] std::vector<Choice> fillChoices(const QString& query);
[[nodiscard]] std::vector<Choice> backendChoices(const QString& query);

}  // namespace layoutscope
