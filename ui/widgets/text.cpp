#include "ui/widgets/text.h"

#include <QFile>
#include <QLocale>
#include <cmath>

#include "core/base/text.h"

namespace layoutscope {

QString qText(std::string_view utf8) {
    return QString::fromUtf8(utf8.data(), static_cast<qsizetype>(utf8.size()));
}

std::filesystem::path nativePath(const QString& path) {
    return QFile::encodeName(path).toStdString();
}

QString plainTooltip(const QString& text) {
    return text.isEmpty() ? text : "<p style='white-space: pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

QString windowTitleOf(QStringList names) {
    names.removeAll("");
    // Qt takes a lone [*] for the place of its "modified" mark.
    return (names << "layoutscope").join(" — ").replace("[*]", "[*][*]");
}

QString countText(std::int64_t count) {
    return qText(withThousands(count));
}

QString countText(std::int64_t count, const QString& noun) {
    return countText(count) + " " + noun + (count == 1 ? "" : "s");
}

QString bytesText(std::int64_t bytes) {
    if (bytes < 100'000) return countText(bytes) + " B";
    return QLocale::c().formattedDataSize(bytes, 1, QLocale::DataSizeSIFormat);
}

QString durationText(double seconds) {
    if (seconds < 1e-3) return numberText(seconds * 1e6, 3) + " µs";
    return seconds < 1 ? numberText(seconds * 1e3, 3) + " ms" : numberText(seconds, 3) + " s";
}

QString bandwidthText(std::int64_t bytes, double seconds) {
    // Less is moved in about the time that planning and waking a thread take.
    constexpr std::int64_t kFewestTimedBytes = 4'000'000;
    if (bytes < kFewestTimedBytes || seconds <= 0) return {};
    const double perSecond = static_cast<double>(bytes) / seconds;
    return perSecond < 1e9 ? numberText(perSecond / 1e6, 3) + " MB/s" : numberText(perSecond / 1e9, 3) + " GB/s";
}

QString numberText(double value, int digits) {
    const double size = std::abs(value);
    const bool writtenOut = size < 1e6 && (value == std::round(value) || size >= std::pow(10, digits) - 0.5);
    return writtenOut ? QString::number(value, 'f', 0) : QString::number(value, 'g', digits);
}

QString listText(const Shape& values, const QString& separator) {
    QStringList parts;
    for (const std::int64_t value : values) parts << QString::number(value);
    return values.empty() ? "()" : parts.join(separator);
}

}  // namespace layoutscope
