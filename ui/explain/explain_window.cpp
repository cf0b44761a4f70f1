#include "ui/explain/explain_window.h"

#include <QBoxLayout>
#include <QListWidget>
#include <QPushButton>

#include "core/io/tensor_writer.h"
#include "core/report/code/code.h"
#include "core/report/explanation_words.h"
#include "ui/explain/side_by_side.h"
#include "ui/fields/field_box.h"
#include "ui/file_actions.h"
#include "ui/main_window.h"
#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr QSize kThumbnailPx(72, 54);
constexpr std::size_t kMostChoices = 200;

QString verdictText(Verdict verdict) {
    const QString name = qText(nameOf(verdict));
    return name.front().toUpper() + name.mid(1);
}

QString rowText(const Candidate& reading, bool isCandidate) {
    QStringList facts{qText(nameOf(reading.dtype))};
    for (const Fault fault : reading.faults) facts << qText(nameOf(fault)).replace('_', ' ');
    const QString first = isCandidate            ? qText(matchedText(reading)) + " matched"
                          : reading.elements > 0 ? "The nearest"
                                                 : "As it is stored";
    return QStringList{first, qText(reading.layout.text()), facts.join(", ")}.join(QChar::LineSeparator);
}

std::vector<QImage> thumbnailsOf(const ExplainedPair& result, bool dark, double pixelRatio) {
    const ColourScale scale(ColourMap::Automatic, sampleStatistics(result.reference), dark);
    const QSize size = kThumbnailPx * pixelRatio;
    std::vector<QImage> thumbnails;
    for (const Candidate& reading : result.readings) {
        const Picture picture = drawThumbnail(tensorUnder(result.suspect, reading), scale.rescaled(reading.rescale),
                                              size.width(), size.height());
        thumbnails.emplace_back(imageOf(picture)).setDevicePixelRatio(pixelRatio);
    }
    return thumbnails;
}

}  // namespace

ExplainWindow::ExplainWindow(MainWindow& window)
    : ToolWindow(window, "explainWindow", "Explain"),
      m_window(window),
      m_reference(makeChooser("referenceChoice", &DescribedPair::reference)),
      m_suspect(makeChooser("suspectChoice", &DescribedPair::suspect)),
      m_readings(new QListWidget),
      m_sideBySide(new SideBySide({"Reference", "Decoded", "Error"})),
      m_written(new WriteNotice(this)) {
    addField("Reference", m_reference, 1);
    addField("Suspect", m_suspect, 1);
    addButton(bar(), "swap", "Swap", [this] { explainPair({m_pair.suspect, m_pair.reference}); });
    addButton(bar(), "explainAgain", "Explain", [this] { explainPair(DescribedPair(m_pair)); });

    m_readings->setObjectName("readings");
    m_readings->setFixedWidth(270);
    m_readings->setIconSize(kThumbnailPx);
    m_readings->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_readings->setStyleSheet("QListView { border-radius: 7px; padding: 4px; } QListView::item { padding: 5px 2px; }");
    connect(m_readings, &QListWidget::currentRowChanged, this, &ExplainWindow::showReading);
    QBoxLayout* buttons = nullptr;
    QWidget* fix = makeCodeCard("Copy the Fix", buttons);
    fix->setFixedHeight(10 * QFontMetrics(codeFont()).lineSpacing());
    m_save = addButton(*buttons, "saveRestored", "Save Decoded…", [this] { saveRestored(); });

    auto* right = new QVBoxLayout;
    right->addWidget(m_sideBySide, 1);
    right->addWidget(fix);
    auto* columns = new QHBoxLayout;
    columns->addWidget(m_readings);
    columns->addLayout(right, 1);
    body().addWidget(m_written);
    body().addLayout(columns, 1);
    m_readings->setFocus();
    connect(&window.document(), &Document::listingsChanged, this, &ExplainWindow::followFiles, Qt::QueuedConnection);
}

ExplainWindow& ExplainWindow::of(MainWindow& window) {
    auto* found = dynamic_cast<ExplainWindow*>(window.findChild<QWidget*>("explainWindow"));
    ExplainWindow& own = found != nullptr ? *found : *new ExplainWindow(window);
    own.show();
    own.raise();
    own.activateWindow();
    return own;
}

FieldBox* ExplainWindow::makeChooser(const char* objectName, DescribedTensor DescribedPair::* side) {
    auto* box = new FieldBox(objectName, 24, [this, side](const QString& title) {
        for (const DescribedTensor& described : choices(title)) {
            if (qText(described.title()) != title || (m_pair.*side).title() == described.title()) continue;
            DescribedPair pair = m_pair;
            pair.*side = described;
            m_readings->setFocus();
            return explainPair(pair);
        }
    });
    const auto offer = [this](const QString& query) {
        std::vector<Choice> found;
        for (const DescribedTensor& described : choices(query)) found.push_back({qText(described.title())});
        return found;
    };
    box->setChoices(offer, 60);
    return box;
}

DescribedTensor ExplainWindow::tensorOf(const std::shared_ptr<const Listing>& listing,
                                        const std::string& tensor) const {
    const Document& document = m_window.document();
    const Settings& shown = document.settings();
    // The main window shows bare bytes as uint8 until it is told more, which is no label.
    const bool untold = document.entry() != nullptr && document.entry()->raw && shown.input.shape.empty() &&
                        shown.input.dtype == "uint8";
    const bool described =
        shown.path == listing->path && shown.input.tensor == tensor && !document.problem() && !untold;
    return {listing, described ? shown.input : InputDescription{.tensor = tensor}};
}

std::vector<DescribedTensor> ExplainWindow::choices(const QString& query) const {
    std::vector<DescribedTensor> found;
    for (const auto& listing : m_window.document().listings()) {
        for (auto entry = listing->tensors.begin();
             !listing->path.empty() && entry != listing->tensors.end() && found.size() < kMostChoices; ++entry) {
            const DescribedTensor described = tensorOf(listing, entry->name);
            if (qText(described.title()).contains(query, Qt::CaseInsensitive)) found.push_back(described);
        }
    }
    return found;
}

void ExplainWindow::explainLatest() {
    const Document& document = m_window.document();
    std::vector<DescribedTensor> latest;
    for (const auto& listing : document.listings()) {
        if (listing->path.empty() || latest.size() == 2) continue;
        const std::string& shown = document.settings().input.tensor;
        const bool hasShown = std::ranges::count(listing->tensors, shown, &TensorEntry::name) > 0;
        latest.push_back(tensorOf(listing, hasShown ? shown : listing->tensors.front().name));
    }
    latest.resize(2);
    explainPair(latest[1].listing ? assignRoles(latest[1], latest[0]) : DescribedPair{latest[0]});
}

void ExplainWindow::filesDropped(const QStringList& paths) {
    m_wantsLatest = true;
    m_window.open(paths);
}

void ExplainWindow::followFiles() {
    if (m_wantsLatest) return explainLatest();
    DescribedPair reloaded = m_pair;
    for (const auto& listing : m_window.document().listings()) {
        for (DescribedTensor* side : {&reloaded.reference, &reloaded.suspect}) {
            if (side->listing && side->listing->path == listing->path) side->listing = listing;
        }
    }
    if (reloaded != m_pair) explainPair(reloaded);
}

void ExplainWindow::explainPair(const DescribedPair& pair) {
    m_pair = pair;
    m_wantsLatest = !pair.reference.listing || !pair.suspect.listing;
    m_reference->display(qText(pair.reference.title()));
    m_suspect->display(qText(pair.suspect.title()));
    m_result.reset();
    m_readings->clear();
    showReading(-1);
    if (m_wantsLatest) {
        stop();
        return say("Two tensors",
                   "Drop a reference and the file that should match it here, or choose them above. Bare bytes need no "
                   "description.");
    }
    say("Explaining…", {});
    run([this, pair, dark = theme().dark, ratio = devicePixelRatioF()](const PassControl& control) {
        const auto result = std::make_shared<const ExplainedPair>(explainFiles(pair, control));
        return [this, result, thumbnails = thumbnailsOf(*result, dark, ratio)] {
            m_result = result;
            showReadings(thumbnails);
        };
    });
}

void ExplainWindow::showReadings(const std::vector<QImage>& thumbnails) {
    for (std::size_t i = 0; i < thumbnails.size(); ++i) {
        const Candidate& reading = m_result->readings[i];
        QIcon icon;
        for (const QIcon::Mode mode : {QIcon::Normal, QIcon::Selected})
            icon.addPixmap(QPixmap::fromImage(thumbnails[i]), mode);
        auto* item =
            new QListWidgetItem(icon, rowText(reading, i < m_result->explanation.candidates.size()), m_readings);
        item->setToolTip(plainTooltip(qText(reading.layout.text() + "\n" + reading.summary)));
    }
    m_readings->setCurrentRow(0);
}

void ExplainWindow::showReading(int row) {
    m_restored.reset();
    m_save->setEnabled(false);
    m_sideBySide->setPair(nullptr);
    setCode({});
    if (row < 0 || !m_result) return;
    const Explanation& explanation = m_result->explanation;
    const Candidate& reading = m_result->readings[row];
    QStringList account{qText(explanation.nearest && row == 0 ? explanation.summary : reading.summary)};
    if (explanation.verdict == Verdict::Ambiguous) {
        account.prepend(qText(explanation.summary));
    } else if (row > 0) {
        account.prepend("This is not the best reading.");
    }
    for (const std::string& note : m_result->notes) account << "Note: " + qText(note) + ".";
    say(verdictText(explanation.verdict), account.join(' '),
        explanation.verdict != Verdict::Match && explanation.verdict != Verdict::Explained);
    if (row < std::ssize(explanation.candidates)) setCode(qText(undoCode(reading, m_result->suspect.tensor.stored())));
    run([this, result = m_result, row](const PassControl& control) {
        Candidate shown = result->readings[row];
        const Tensor restored = restore(result->reference, result->suspect, shown, {.stop = control.stop});
        // The saved tensor has NaN for a missing value. The picture and its error show what is there instead.
        const bool hidesValues = std::erase(shown.faults, Fault::MissingValues) > 0;
        const Tensor decoded =
            hidesValues ? restore(result->reference, result->suspect, shown, {.stop = control.stop}) : restored;
        return [this, restored,
                pair = std::make_shared<const TensorPair>(makeTensorPair(result->reference, decoded, control))] {
            m_restored = restored;
            m_save->setEnabled(true);
            m_sideBySide->setPair(pair);
        };
    });
}

void ExplainWindow::saveRestored() {
    std::vector<std::filesystem::path> inputs = m_pair.reference.listing->files;
    inputs.insert(inputs.end(), m_pair.suspect.listing->files.begin(), m_pair.suspect.listing->files.end());
    const auto write = [this, tensor = *m_restored, inputs](const std::filesystem::path& path) {
        m_written->write(path, [tensor, inputs, path](const PassControl&) {
            TensorWriter writer(path, "", tensor.dtype(), tensor.layout(), inputs);
            writer.write(tensor.stored().footprint());
            writer.commit();
        });
    };
    askToWrite(*this, "Save Decoded", tensorFilters(), write, "decoded");
}

}  // namespace layoutscope
