#include "ui/panels/colour_panel.h"

#include <QGridLayout>
#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "ui/fields/field_box.h"
#include "ui/panels/legend.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

struct Subject {
    QString text;
    ColourBy by;
    std::size_t axis = 0;
};

std::vector<Subject> subjectsOf(const Document& document) {
    std::vector<Subject> subjects{{"by value", ColourBy::Value},
                                  {"by cast error", ColourBy::CastError},
                                  {"by host offset", ColourBy::HostOffset}};
    if (document.settings().comparison) subjects.resize(1);
    if (const Scene* scene = document.scene(); scene != nullptr && scene->colouredWeight() != nullptr) {
        if (scene->showsPacking()) subjects.resize(1);
        subjects.insert(subjects.begin() + 1, {{"by code", ColourBy::Code}, {"by scale", ColourBy::Scale}});
        if (scene->compared) subjects.push_back({"by error", ColourBy::CastError});
    }
    for (const Subject& subject : std::initializer_list<Subject>{{"by device offset", ColourBy::DeviceOffset},
                                                                 {"by bank", ColourBy::Bank},
                                                                 {"by thread", ColourBy::Thread},
                                                                 {"by warp", ColourBy::Warp},
                                                                 {"by lane", ColourBy::Lane},
                                                                 {"by register", ColourBy::Register}}) {
        if (document.scene() != nullptr && canColourBy(*document.scene(), subject.by)) subjects.push_back(subject);
    }
    if (document.scene() != nullptr && document.scene()->showsRegisters())
        std::erase_if(subjects, [](const Subject& subject) { return subject.by == ColourBy::CastError; });
    const std::vector<std::string> names =
        document.scene() != nullptr ? document.scene()->axisNames() : std::vector<std::string>{};
    for (std::size_t axis = 0; axis < names.size(); ++axis)
        subjects.push_back({"by index " + qText(names[axis]), ColourBy::AxisIndex, axis});
    return subjects;
}

FieldBox* makeSubjectBox(Document& document) {
    const auto names = [&document] {
        QStringList texts;
        for (const Subject& subject : subjectsOf(document)) texts << subject.text;
        return texts;
    };
    return makeDropDown("colourBy", "Colour by", 12, names, [&document](int row) {
        const Subject subject = subjectsOf(document)[row];
        document.edit(
            [&](Settings& settings) { settings.colouring = {subject.by, subject.axis, settings.colouring.map}; });
    });
}

FieldBox* makeMapBox(Document& document) {
    return makeDropDown(
        "colourMap", "Colour map", 9, [] { return QStringList(kColourMapNames.begin(), kColourMapNames.end()); },
        [&document](int row) {
            document.edit([row](Settings& settings) { settings.colouring.map = static_cast<ColourMap>(row); });
        });
}

FieldBox* makeEndBox(Document& document, std::optional<double> ColourRange::* end, const char* name, QWidget& panel) {
    auto* box = new FieldBox(name, 6, [&document, &panel, end, name](const QString& text) {
        const std::optional<double> value = parseReal(text.trimmed().toStdString());
        const bool fine = text.trimmed().isEmpty() || (value && std::isfinite(*value));
        auto* self = panel.findChild<QLineEdit*>(name);
        setStyleProperty(*self, "faulty", !fine && self->isModified());
        if (!fine) return document.announce("An end of the colour range is a number such as -0.5 or 1e3, or empty");
        document.edit([&](Settings& settings) { settings.colouring.range.*end = value; });
    });
    box->setAccessibleName(end == &ColourRange::low ? "Low end of the colours" : "High end of the colours");
    box->setToolTip(box->accessibleName() + "; empty for automatic");
    box->setPlaceholderText(end == &ColourRange::low ? "from" : "to");
    QObject::connect(box, &QLineEdit::editingFinished, box, [box] { setStyleProperty(*box, "faulty", false); });
    QObject::connect(&document, &Document::settingsChanged, box, [&document, box, end] {
        const std::optional<double>& value = document.settings().colouring.range.*end;
        box->display(value ? numberText(*value, 9) : "");
    });
    return box;
}

}  // namespace

QString colourByText(const Document& document) {
    const Colouring& colouring = document.settings().colouring;
    QString text = colouring.by == ColourBy::AxisIndex ? "by index" : "by value";
    for (const Subject& subject : subjectsOf(document)) {
        if (subject.by == colouring.by && subject.axis <= colouring.axis) text = subject.text;
    }
    return text;
}

ColourPanel::ColourPanel(Document& document) {
    FieldBox* subject = makeSubjectBox(document);
    FieldBox* map = makeMapBox(document);
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins({});
    grid->setSpacing(5);
    grid->addWidget(makeHeading("Colour"), 0, 0);
    grid->addWidget(subject, 0, 1, 1, 2);
    grid->addWidget(map, 1, 0);
    grid->addWidget(makeEndBox(document, &ColourRange::low, "colourLow", *this), 1, 1);
    grid->addWidget(makeEndBox(document, &ColourRange::high, "colourHigh", *this), 1, 2);
    grid->addWidget(new Legend(document), 2, 0, 1, 3);
    const auto show = [&document, subject, map] {
        subject->display(colourByText(document));
        map->display(kColourMapNames[static_cast<std::size_t>(document.settings().colouring.map)]);
    };
    connect(&document, &Document::settingsChanged, this, show);
    connect(&document, &Document::sceneChanged, this, show);
}

}  // namespace layoutscope
