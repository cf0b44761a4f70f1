#include "ui/theme.h"

#include <QApplication>
#include <QFontDatabase>
#include <QPalette>

#include "core/view/colour_scale.h"

namespace layoutscope {
namespace {

const Theme kLight{
    .dark = false,
    .window = QRgb{0xF1F3F5},
    .card = QRgb{0xFFFFFF},
    .border = QRgb{0xD5DAE0},
    .text = QRgb{0x1B222B},
    .muted = QRgb{0x5D6977},
    .accent = QRgb{0x1B63B8},
    .danger = QRgb{0xB3261E},
    .warning = QRgb{0x8A5A00},
    .padding = QRgb{0xE9EBEE},
    .hatching = QRgb{0xB4BBC4},
    .axes = {QRgb{0x7646A6}, QRgb{0xB85A00}, QRgb{0x0B7A6B}, QRgb{0x1B63B8}, QRgb{0xB0306F}, QRgb{0x66701A}},
};

const Theme kDark{
    .dark = true,
    .window = QRgb{0x14171B},
    .card = QRgb{0x1E2227},
    .border = QRgb{0x373D46},
    .text = QRgb{0xE6E9ED},
    .muted = QRgb{0x9AA5B2},
    .accent = QRgb{0x6CB0FF},
    .danger = QRgb{0xFF8F85},
    .warning = QRgb{0xF0C060},
    .padding = QRgb{0x262A31},
    .hatching = QRgb{0x4D5560},
    .axes = {QRgb{0xC49CF0}, QRgb{0xF5A650}, QRgb{0x4FD0BC}, QRgb{0x6CB0FF}, QRgb{0xF58CBE}, QRgb{0xC2CC66}},
};

constexpr auto kStyleSheet = R"(
QLabel[tone="muted"] { color: @muted; }
QLabel[tone="warning"] { color: @warning; }
QLabel[tone="danger"] { color: @danger; }
*[kind="card"] { background: @card; border: 1px solid @border; border-radius: 7px; }
QFrame[kind="bar"] { background: @card; border-bottom: 1px solid @border; }
QFrame[kind="rule"] { background: @border; }
QFrame[kind="problem"] { background: @dangerTint; border: 1px solid @danger; border-radius: 6px; }
QFrame[kind="note"] { background: @warningTint; border: 1px solid @border; border-radius: 6px; }
QFrame[kind="news"] { background: @accentTint; border: 1px solid @border; border-radius: 7px; }
QMenuBar { background: @card; padding: 2px 4px 0; }
QMenuBar::item { padding: 4px 9px; border-radius: 4px; }
QMenuBar::item:selected { background: @accentTint; }
QTabWidget::pane { border: none; }
QTabWidget::tab-bar { left: 4px; top: 2px; }
QTabBar::tab { color: @muted; padding: 6px 1px 3px; margin: 0 9px; border-bottom: 2px solid transparent; }
QTabBar::tab:hover { color: @text; }
QTabBar::tab:selected { color: @accent; border-color: @accent; }
QTabBar::tab:selected:focus { background: @accentTint; }
QStatusBar::item { border: none; }
QLineEdit { background: @card; border: 1px solid @border; border-radius: 5px; padding: 4px 5px; }
QLineEdit:focus { border-color: @accent; }
QLineEdit[faulty="true"] { border-color: @danger; background: @dangerTint; }
QPushButton { background: @card; border: 1px solid @border; border-radius: 5px; padding: 4px 12px; }
QPushButton:hover, QPushButton:focus { border-color: @accent; }
QMenuBar QPushButton { padding: 2px 12px; }
QPushButton:disabled { color: @hatching; }
QPushButton:pressed { background: @accentTint; }
QCheckBox::indicator:unchecked { background: @card; border: 1px solid @hatching; border-radius: 2px; }
QRadioButton::indicator:unchecked { background: @card; border: 1px solid @hatching; border-radius: 6px; width: 12px; height: 12px; }
QSlider::groove:horizontal { background: @border; height: 4px; border-radius: 2px; }
QSlider::handle:horizontal { background: @card; border: 2px solid @muted; width: 10px; margin: -5px 0; border-radius: 7px; }
QSlider::handle:horizontal:hover, QSlider::handle:horizontal:focus { border-color: @accent; }
QSlider::handle:horizontal:disabled { border-color: @border; }
QToolButton { border: 1px solid transparent; border-radius: 4px; padding: 0 4px; color: @accent; }
QToolButton:hover { background: @accentTint; }
QToolButton:checked { background: @accent; color: @card; }
QToolButton:checked:focus { border-color: @text; }
QPlainTextEdit { background: transparent; border: 1px solid transparent; border-radius: 5px; }
QAbstractItemView[kind="bare"] { background: transparent; border: none; selection-background-color: transparent; }
QToolButton:focus, QPlainTextEdit:focus { border-color: @accent; }
QLabel[verdict] { border-radius: 5px; padding: 3px 9px; color: @muted; background: @window; }
QLabel[verdict="ok"] { color: @accent; background: @accentTint; }
QLabel[verdict="note"] { color: @warning; background: @warningTint; }
QLabel[verdict="fail"] { color: @danger; background: @dangerTint; }
QTreeView, QScrollArea { background: transparent; border: none; outline: none; }
QTreeView { selection-background-color: transparent; }
QListView, QTableView { background: @card; border: 1px solid @border; gridline-color: @border; outline: none; }
QHeaderView::section, QTableCornerButton::section {
    background: @window; color: @muted; border: none; border-bottom: 1px solid @border; padding: 4px 8px; }
QScrollBar { background: transparent; border: none; }
QScrollBar:vertical { width: 10px; }
QScrollBar:horizontal { height: 10px; }
QScrollBar::handle { background: @hatching; border-radius: 3px; margin: 2px; min-width: 6px; min-height: 6px; }
QScrollBar::handle:vertical { min-height: 28px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }
QSplitter::handle { background: transparent; }
QProgressBar { background: @border; border: none; border-radius: 3px; max-height: 6px; }
QProgressBar::chunk { background: @accent; border-radius: 3px; }
QToolTip { background: @card; color: @text; border: 1px solid @border; padding: 4px; }
)";

bool isDark(const QPalette& palette) {
    return palette.color(QPalette::Window).lightness() < palette.color(QPalette::WindowText).lightness();
}

QPalette paletteOf(const Theme& colours) {
    QPalette palette(colours.card, colours.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText}) {
        palette.setColor(role, colours.text);
        palette.setColor(QPalette::Disabled, role, colours.hatching);
    }
    palette.setColor(QPalette::Window, colours.window);
    palette.setColor(QPalette::Base, colours.card);
    palette.setColor(QPalette::AlternateBase, colours.window);
    palette.setColor(QPalette::Button, colours.card);
    palette.setColor(QPalette::Highlight, blend(colours.card.rgb(), colours.accent.rgb(), 0.35));
    palette.setColor(QPalette::PlaceholderText, colours.muted);
    palette.setColor(QPalette::Link, colours.accent);
    return palette;
}

QString styleSheetOf(const Theme& colours) {
    const std::pair<const char*, QColor> names[] = {
        {"@accentTint", colours.tint(colours.accent)},
        {"@dangerTint", colours.tint(colours.danger)},
        {"@warningTint", colours.tint(QRgb{0xF0B000})},
        {"@window", colours.window},
        {"@card", colours.card},
        {"@border", colours.border},
        {"@text", colours.text},
        {"@muted", colours.muted},
        {"@accent", colours.accent},
        {"@danger", colours.danger},
        {"@warning", colours.warning},
        {"@hatching", colours.hatching},
    };
    QString sheet = kStyleSheet;
    for (const auto& [name, colour] : names) sheet.replace(name, colour.name());
    return sheet;
}

}  // namespace

QColor Theme::colourOf(const DeviceAxis& axis) const {
    return axis.logicalAxes.empty() ? muted : axes[axis.logicalAxes.front() % axes.size()];
}

QColor Theme::tint(const QColor& colour) const {
    return blend(card.rgb(), colour.rgb(), dark ? 0.17 : 0.13);
}

const Theme& theme() {
    return isDark(QApplication::palette()) ? kDark : kLight;
}

void applyTheme(ThemeChoice choice) {
    static const bool systemIsDark = isDark(QApplication::palette());
    const Theme& colours =
        (choice == ThemeChoice::System ? systemIsDark : choice == ThemeChoice::Dark) ? kDark : kLight;
    if (qApp->styleSheet().isEmpty()) QApplication::setStyle("Fusion");
    qApp->setProperty("themeChoice", static_cast<int>(choice));
    QApplication::setPalette(paletteOf(colours));
    qApp->setStyleSheet(styleSheetOf(colours));
}

ThemeChoice themeNamed(const QString& name) {
    return name == "light" ? ThemeChoice::Light : name == "dark" ? ThemeChoice::Dark : ThemeChoice::System;
}

ThemeChoice themeChoice() {
    return static_cast<ThemeChoice>(qApp->property("themeChoice").toInt());
}

QFont textFont(double scale, QFont::Weight weight) {
    QFont font = QApplication::font();
    font.setPointSizeF(font.pointSizeF() * scale);
    font.setWeight(weight);
    return font;
}

QFont codeFont(double scale) {
    QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    font.setPointSizeF(QApplication::font().pointSizeF() * scale);
    return font;
}

}  // namespace layoutscope
