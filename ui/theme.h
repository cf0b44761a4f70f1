#pragma once

#include <QColor>
#include <QFont>
#include <array>

#include "core/layout/description.h"

namespace layoutscope {

enum class ThemeChoice { System, Light, Dark };

struct Theme {
    bool dark = false;
    QColor window;
    QColor card;
    QColor border;
    QColor text;
    QColor muted;
    QColor accent;
    QColor danger;
    QColor warning;
    QColor padding;
    QColor hatching;
    std::array<QColor, 6> axes;

    /// The colour of the logical axis that a device axis is made from.
    [[nodiscard]] QColor colourOf(const DeviceAxis& axis) const;
    /// A pale ground for text in `colour`.
    [[nodiscard]] QColor tint(const QColor& colour) const;
};

/// The one that the application has now.
[[nodiscard]] const Theme& theme();

/// Restyles the application. Every widget then gets a StyleChange event.
void applyTheme(ThemeChoice choice);
/// "light" or "dark"; any other name stands for the system's.
[[nodiscard]] ThemeChoice themeNamed(const QString& name);
/// The one that was last applied.
[[nodiscard]] ThemeChoice themeChoice();

/// The application's font, scaled.
[[nodiscard]] QFont textFont(double scale = 1, QFont::Weight weight = QFont::Normal);
/// The same for numbers and patterns.
[[nodiscard]] QFont codeFont(double scale = 1);

}  // namespace layoutscope
