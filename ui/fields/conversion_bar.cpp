#include "ui/fields/conversion_bar.h"

#include <QBoxLayout>
#include <QPushButton>
#include <QToolButton>

#include "core/base/text.h"
#include "core/teach/other_names.h"
#include "ui/fields/choices.h"
#include "ui/fields/input_chooser.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// A typed pattern takes the room that its neighbours can spare.
void widenForPatterns(FieldBox& box, int widestPx) {
    QObject::connect(&box, &QLineEdit::textChanged, &box, [&box, widestPx](const QString& text) {
        box.setMinimumWidth(std::min(box.fontMetrics().horizontalAdvance(text.left(200)) + 48, widestPx));
    });
}

}  // namespace

ConversionBar::ConversionBar(Document& document, Form& form)
    : m_document(document), m_pattern(new ElidedLabel), m_otherNames(new ElidedLabel) {
    setProperty("kind", "bar");
    auto* whole = new QHBoxLayout(this);
    whole->setContentsMargins(14, 5, 12, 7);
    QHBoxLayout* row = nullptr;
    const auto startGroup = [&](bool compares, int stretch) {
        auto* group = new QWidget;
        row = new QHBoxLayout(group);
        row->setContentsMargins({});
        whole->addWidget(group, stretch);
        group->setHidden(compares);
        connect(&document, &Document::settingsChanged, group, [&document, group, compares] {
            group->setVisible(document.settings().comparison.has_value() == compares);
        });
    };
    const auto addBox = [&](Field field, const char* name, const QString& title, const QString& hint, int widthChars,
                            bool ofReference = false) {
        FieldBox* box = form.makeBox(field, name, title, widthChars, ofReference);
        box->setPlaceholderText(hint);
        row->addWidget(box);
        return box;
    };
    constexpr int kDTypeListChars = 26;
    constexpr int kLayoutListChars = 78;
    const auto addReadAs = [&](bool ofReference) {
        const auto add = [&](Field field, const char* name, const QString& title, const QString& hint, int widthChars) {
            const std::string own = ofReference ? std::string("reference-") + name : name;
            return addBox(field, own.c_str(), title, hint, widthChars - (ofReference ? 3 : 0), ofReference);
        };
        row->addWidget(makeLabel("Read as", Tone::Muted));
        add(Field::DType, "dtype", "The dtype of the stored bytes", "dtype", 10 + (ofReference ? 1 : 0))
            ->setChoices(dtypeChoices, kDTypeListChars);
        add(Field::Shape, "shape", "The logical shape; one -1 is inferred", "logical shape", 15);
        FieldBox* from = add(Field::From, "from",
                             "The layout of the stored bytes: a name, a pattern, or text from CuTe, Triton or XLA",
                             "layout", ofReference ? 10 : 12);
        from->setChoices(storedLayoutChoices, kLayoutListChars);
        widenForPatterns(*from, 210);
    };

    startGroup(true, 1);
    QLabel* title = makeLabel();
    QWidget* chooser = makeInputChooser(document, Side::Source);
    row->addWidget(title);
    row->addWidget(chooser, 1);
    addReadAs(true);
    QWidget* readAs = row->itemAt(2)->widget();
    QLabel* intended = makeLabel("to be packed as", Tone::Muted);
    row->insertWidget(row->count() - 1, intended);
    QWidget* swap = makeButton("swap", "Swap", [&document] { document.apply(swapped(document.settings())); });
    row->addWidget(swap);
    row->addSpacing(4);
    row->addWidget(makeLabel("Other"));
    row->addWidget(makeInputChooser(document, Side::Result), 1);
    connect(&document, &Document::settingsChanged, this, [=, &document] {
        const bool probes = document.settings().compares(ComparisonKind::Probe);
        title->setText(probes ? "Probe" : "Reference");
        intended->setVisible(probes);
        for (QWidget* part : {chooser, readAs, swap}) part->setHidden(probes);
    });
    row = whole;
    addReadAs(false);
    startGroup(true, 0);
    QToolButton* close = makeCloseButton("End the comparison (Ctrl+W)", [&document] { document.closeFile(); });
    close->setObjectName("endComparison");
    row->addWidget(close);

    startGroup(false, 1);
    QLabel* arrow = makeLabel("→", Tone::Muted);
    arrow->setFont(textFont(1.4));
    arrow->setContentsMargins(5, 0, 5, 0);
    row->addWidget(arrow);
    row->addWidget(makeLabel("Convert to", Tone::Muted));
    addBox(Field::Cast, "cast", "The dtype of the result", "dtype", 12)->setChoices(dtypeChoices, kDTypeListChars);
    FieldBox* to =
        addBox(Field::To, "to", "The layout of the result: a name, a pattern, or text from CuTe, Triton or XLA",
               "name or pattern", 15);
    to->setChoices(
        [&document](const QString& query) {
            return layoutChoices(query, document.scene() != nullptr ? &document.scene()->conversion : nullptr);
        },
        kLayoutListChars);
    widenForPatterns(*to, 460);

    m_pattern->setObjectName("pattern");
    m_pattern->setFont(codeFont(0.92));
    m_otherNames->setObjectName("otherNames");
    m_otherNames->setFont(textFont(0.88));
    auto* about = new QVBoxLayout;
    about->setSpacing(0);
    for (ElidedLabel* line : {m_pattern, m_otherNames}) {
        line->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        about->addWidget(line);
    }
    row->addSpacing(6);
    row->addLayout(about, 1);
    connect(&document, &Document::sceneChanged, this, &ConversionBar::describeLayout);
}

void ConversionBar::describeLayout() {
    const Scene& scene = *m_document.scene();
    if (scene.compared) return;
    const ShownBuffer& device = scene.buffers[opposite(scene.host)];
    const Layout& layout = scene.storedLayout(opposite(scene.host));
    const bool isPlain = layout.text() == "plain";
    m_pattern->setLine(isPlain ? "" : qText(layout.pattern()));
    m_pattern->setVisible(!isPlain);
    m_otherNames->setLine(device.packed ? "Pick a layout or a dtype to convert its values"
                          : isPlain     ? "Pick a layout, type a pattern, or paste CuTe, Triton or XLA text"
                                        : "");
    if (isPlain || layout.slotCount() == 0) {
        m_naming.cancel();
        return;
    }
    m_naming.start(
        [this, layout, dtype = device.dtype](const PassControl&) {
            return [this, names = join(otherNames(layout, dtype), ", ")] {
                m_otherNames->setLine(names.empty() ? "" : "Same bytes here: " + qText(names));
            };
        },
        [this](const std::string& message) { m_document.reportFailure(message); });
}

}  // namespace layoutscope
