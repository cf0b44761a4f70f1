#pragma once

// What is remembered from one run to the next.

#include <QStringList>

#include "ui/theme.h"

class QWidget;

namespace layoutscope {

/// Newest first.
[[nodiscard]] QStringList recentFiles();
void rememberFile(const QString& path);

[[nodiscard]] ThemeChoice rememberedTheme();
void rememberTheme(ThemeChoice choice);

/// The window's size and place, and those of its named splitters.
void rememberGeometry(const QWidget& window);
void restoreGeometry(QWidget& window);

}  // namespace layoutscope
