#pragma once

// Numbers and names as the window writes them.

#include <QStringList>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "core/tensor/shape.h"

namespace layoutscope {

[[nodiscard]] QString qText(std::string_view utf8);
[[nodiscard]] std::filesystem::path nativePath(const QString& path);
/// For a tooltip, which would otherwise take a name such as `<b>` for markup.
[[nodiscard]] QString plainTooltip(const QString& text);

/// "weight — model.safetensors — layoutscope". Empty names are left out.
[[nodiscard]] QString windowTitleOf(QStringList names);

/// "1,234".
[[nodiscard]] QString countText(std::int64_t count);
/// "1 slot", "1,234 slots".
[[nodiscard]] QString countText(std::int64_t count, const QString& noun);
/// "1,920 B" up to a hundred thousand, then "1.5 MB".
[[nodiscard]] QString bytesText(std::int64_t bytes);
/// "12 µs", "3.4 ms", "1.25 s".
[[nodiscard]] QString durationText(double seconds);
/// "8.2 GB/s"; empty for work that is too small to time.
[[nodiscard]] QString bandwidthText(std::int64_t bytes, double seconds);
/// With at most `digits` significant digits, except that a whole number below a million is written out.
[[nodiscard]] QString numberText(double value, int digits = 4);
/// "0, 17, 2, 3" or "1×20×4×6"; "()" for a scalar's.
[[nodiscard]] QString listText(const Shape& values, const QString& separator = ", ");

}  // namespace layoutscope
