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
    Address address;
    bool onHost;
};

/// Three to a row.
using Destinations = std::array<Destination, 6>;

Destinations destinationsIn(const Scene& scene) {
    const auto title = [&](const char* converted, const char* compared, const char* packed) {
        return scene.compared ? compared : scene.showsPacking() ? packed : converted;
    };
    const Destination hostByte{scene.compared ? "Re&ference byte" : "H&ost byte", Address::Byte, true};
    return {{{"Logical &index", Address::Element, true},
             {title("&Host slot", "&Reference slot", "&Weight offset"), Address::Slot, true},
             scene.showsPacking() ? Destination{"Byte in the &file", Address::FileByte, false} : hostByte,
             {title("D&evice index", "Oth&er's index", "Stor&ed index"), Address::Position, false},
             {title("&Device slot", "&Other's slot", "&Stored offset"), Address::Slot, false},
             {title("Device &byte", "Other's &byte", "Stored &byte"), Address::Byte, false}}};
}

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
    const Destinations destinations = destinationsIn(*document.scene());
    for (int id = 0; id < std::ssize(destinations); ++id) {
        auto* kind = new QRadioButton(destinations[id].title);
        kinds->addButton(kind, id);
        grid->addWidget(kind, 1 + id / 3, id % 3);
    }
    grid->addWidget(problem, 3, 0, 1, 3);
    kinds->button(parent.property("lastDestination").toInt())->setChecked(true);
    QObject::connect(kinds, &QButtonGroup::idClicked, text, qOverload<>(&QWidget::setFocus));

    QObject::connect(go, &QPushButton::clicked, dialog,
                     [&parent, &document, destinations, dialog, text, kinds, problem] {
                         const Scene& scene = *document.scene();
                         const Destination& to = destinations[kinds->checkedId()];
                         parent.setProperty("lastDestination", kinds->checkedId());
                         try {
                             document.view().jumpTo(locate(scene, to.onHost ? scene.host : opposite(scene.host),
                                                           to.address, text->text().toStdString()));
                             dialog->accept();
                         } catch (const Error& error) {
                             problem->setText(qText(error.what()));
                             dialog->resize(dialog->width(), dialog->layout()->totalHeightForWidth(dialog->width()));
                         }
                     });
    dialog->setMinimumWidth(380);
    dialog->open();
}

}  // namespace layoutscope
