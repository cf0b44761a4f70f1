#include "ui/teach/threads_page.h"

#include <QBoxLayout>
#include <QPushButton>
#include <utility>

#include "core/session/pasted_layouts.h"
#include "core/threads/access_words.h"
#include "ui/export/figure.h"
#include "ui/fields/choices.h"
#include "ui/file_actions.h"
#include "ui/teach/bank_figure.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {
namespace {

FieldBox* makeLoadBox(Document& document) {
    static const QStringList kLoads{"", "16", "8", "4", "2", "1", "ldmatrix"};
    static const QStringList kNames{"usual load", "16 bytes", "8 bytes", "4 bytes", "2 bytes", "1 byte", "ldmatrix"};
    FieldBox* box = makeDropDown(
        "load", "The most that a thread loads at once", 9, [] { return kNames; },
        [&document](int row) {
            document.edit([row](Settings& settings) { settings.threads.load = kLoads[row].toStdString(); });
        });
    box->setToolTip(box->accessibleName());
    QObject::connect(&document, &Document::settingsChanged, box, [&document, box] {
        const QString load = qText(document.settings().threads.load);
        box->display(kNames.value(kLoads.indexOf(load), load));
    });
    return box;
}

}  // namespace

ThreadsPage::ThreadsPage(Document& document, Form& form) : m_document(document), m_noRemedy(new ElidedLabel) {
    FieldBox* threads =
        form.makeThreadsBox("Which thread holds each element: a fragment, or text from CuTe or Triton", 18);
    threads->setPlaceholderText("fragment or pasted layout");
    threads->setChoices(fragmentChoices, 78);
    auto* figure = new BankFigure(document);
    QPushButton* save = makeButton("exportBanks", "Export…", [&document, figure] {
        askForFigurePath([&document, figure](const std::filesystem::path& path) {
            const auto draw = [figure](QPainter& painter, QSizeF size) { figure->draw(painter, size); };
            exportDiagram(document, "Lanes and banks of shared memory", draw, path);
            figure->update();
        });
    });
    auto* boxes = new QHBoxLayout;
    boxes->setSpacing(5);
    boxes->addWidget(threads, 1);
    boxes->addWidget(makeLoadBox(document));
    auto* column = new QVBoxLayout;
    column->setSpacing(1);
    column->addLayout(boxes);
    column->addSpacing(2);
    for (std::size_t row = 0;
         const char* name : {"threadFacts", "loadFacts", "sectorFacts", "bankFacts", "ldmatrixFacts", "gluonFacts"}) {
        ElidedLabel* line = m_facts[row++] = new ElidedLabel;
        line->setObjectName(name);
        line->setFont(textFont(0.92));
        line->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        column->addWidget(line);
        line->hide();
    }
    auto* buttons = new QHBoxLayout;
    buttons->setSpacing(5);
    for (std::size_t at = 0; const char* name : {"remedy", "otherRemedy"}) {
        m_remedyButtons[at] = makeButton(name, {}, [this, at] {
            m_document.apply(withLayoutText(*m_document.shown(), Field::To, m_remedies[at].layout));
        });
        buttons->addWidget(m_remedyButtons[at++]);
    }
    m_noRemedy->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    buttons->addWidget(m_noRemedy, 1);
    buttons->addWidget(save);
    column->addStretch();
    column->addLayout(buttons);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(10, 5, 12, 6);
    row->setSpacing(14);
    row->addLayout(column, 3);
    row->addWidget(figure, 4);
    connect(&document, &Document::sceneChanged, this, [this, save] {
        save->setVisible(m_document.scene()->access != nullptr);
        count();
    });
}

void ThreadsPage::count() {
    m_counting.cancel();
    showRemedies({});
    m_noRemedy->setLine({});
    const std::shared_ptr<const TileAccess>& access = m_document.scene()->access;
    for (ElidedLabel* line : m_facts) line->setLine({});
    if (!access) return;
    constexpr std::size_t kBankRow = 3;
    setTone(*m_facts[kBankRow], access->hasConflicts() ? Tone::Danger : Tone::Normal);
    m_counting.start(
        [this, access](const PassControl&) {
            const std::string matrices = describeLdmatrix(*access);
            const std::array facts{describeThreads(access->threads()),
                                   describeLoads(*access),
                                   describeSectors(*access),
                                   describeBanks(*access),
                                   matrices.empty() ? "" : "with ldmatrix, " + matrices,
                                   describeGluon(*access)};
            return [this, access, facts, remedies = findRemedies(*access)] {
                for (std::size_t row = 0; row < facts.size(); ++row) {
                    m_facts[row]->setLine(qText(facts[row]));
                    m_facts[row]->setVisible(!facts[row].empty());
                }
                if (access->hasConflicts() && remedies.empty())
                    m_noRemedy->setLine("No single swizzle or padding removes them.");
                showRemedies(remedies);
            };
        },
        [this](const std::string& message) { m_document.reportSceneFailure(message); });
}

void ThreadsPage::showRemedies(std::vector<Remedy> remedies) {
    m_remedies = std::move(remedies);
    for (std::size_t at = 0; at < m_remedyButtons.size(); ++at) {
        m_remedyButtons[at]->setVisible(at < m_remedies.size());
        if (at >= m_remedies.size()) continue;
        const Remedy& remedy = m_remedies[at];
        m_remedyButtons[at]->setText(qText(remedy.title));
        m_remedyButtons[at]->setToolTip(plainTooltip(qText(describeRemedy(remedy) + "\n" + remedy.layout)));
    }
}

}  // namespace layoutscope::teach
