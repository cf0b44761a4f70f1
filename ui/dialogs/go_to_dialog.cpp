#include "ui/dialogs/go_to_dialog.h"

#include <QButtonGroup>
#include <QDialog>
#include <QGridLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRadioButton>

#include "core/view/locate.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

struct Destination {
    const char* title;
    const char* comparedTitle;
    Address address;
    bool onHost;
};

/// Three to a row.
constexpr Destination kDestinations[] = {
    {"Logical &index", "Logical &index", Address::Element, true},
    {"&Host slot", "&Reference slot", Address::Slot, true},
    {"H&ost byte", "Re&ference byte", Address::Byte, true},
    {"D&evice index", "Oth&er's index", Address::Position, false},
    {"&Device slot", "&Other's slot", Address::Slot, false},
    {"Device &byte", "Other's &byte", Address::Byte, false},
};

}  // namespace

void showGoToDialog(QWidget& parent, Document& document) {
    auto* dialog = new QDialog(&parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle("Go To");
    auto* text = new QLineEdit;
    text->setObjectName("destination");
    text->setPlaceholderText("0, 17, 2, 3   or   625   or   0x4e2");
    auto* go = new QPushButton("Go");
    go->setDefault(true);
    QLabel* problem = makeLabel({}, Tone::Danger);
    problem->setObjectName("destinationProblem");
    problem->setWordWrap(true);

    auto* grid = new QGridLayout(dialog);
    grid->addWidget(text, 0, 0, 1, 2);
    grid->addWidget(go, 0, 2);
    auto* kinds = new QButtonGroup(dialog);
    for (int id = 0; id < std::ssize(kDestinations); ++id) {
        auto* kind =
            new QRadioButton(document.scene()->compared ? kDestinations[id].comparedTitle : kDestinations[id].title);
        kinds->addButton(kind, id);
        grid->addWidget(kind, 1 + id / 3, id % 3);
    }
    grid->addWidget(problem, 3, 0, 1, 3);
    kinds->button(parent.property("lastDestination").toInt())->setChecked(true);
    QObject::connect(kinds, &QButtonGroup::idClicked, text, qOverload<>(&QWidget::setFocus));

    QObject::connect(go, &QPushButton::clicked, dialog, [&parent, &document, dialog, text, kinds, problem] {
        const Scene& scene = *document.scene();
        const Destination& to = kDestinations[kinds->checkedId()];
        parent.setProperty("lastDestination", kinds->checkedId());
        try {
            document.view().jumpTo(
                locate(scene, to.onHost ? scene.host : opposite(scene.host), to.address, text->text().toStdString()));
            dialog->accept();
        } catch (const Error& error) {
            problem->setText(qText(error.what()));
        }
    });
    dialog->setMinimumWidth(380);
    dialog->open();
}

}  // namespace layoutscope
