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

/// A part of the window that the View menu can hide.
struct Panel {
    const char* title;
    const char* objectName;
};

inline constexpr Panel kPanels[] = {{"&Tensors or Pairs", "tensorList"},
                                    {"&Inspector", "inspector"},
                                    {"&Memory Order", "memoryOrder"},
                                    {"&Pages", "pages"}};

/// A panel is hidden while it is idle, and then goes back to what the user chose.
void setPanelIdle(QWidget& panel, bool idle);
[[nodiscard]] bool isPanelIdle(const QWidget& panel);

/// The window's size and place, those of its named splitters, and which panels are hidden.
void rememberGeometry(const QWidget& window);
void restoreGeometry(QWidget& window);

}  // namespace layoutscope
