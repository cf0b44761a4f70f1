#pragma once

#include <QWidget>
#include <array>

#include "core/session/raw_bytes.h"
#include "ui/fields/form.h"

class QGridLayout;
class QLabel;
class QSlider;

namespace layoutscope {

/// Offset, pitch, strides and byte order, to drag or type while the panes follow, and where every byte then goes.
class RawPage : public QWidget {
public:
    RawPage(Document& document, Form& form);

private:
    [[nodiscard]] QGridLayout* makeControls(Form& form);
    [[nodiscard]] QGridLayout* makeTally();
    void enterPitch(const QString& text);
    void showBytes();

    Document& m_document;
    std::optional<RawBytes> m_bytes;
    QSlider* m_offsetSlider = nullptr;
    QSlider* m_pitchSlider = nullptr;
    FieldBox* m_pitch = nullptr;
    std::array<QLabel*, 5> m_tally{};
};

}  // namespace layoutscope
