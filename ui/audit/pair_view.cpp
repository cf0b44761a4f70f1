#include "ui/audit/pair_view.h"

#include <QBoxLayout>
#include <QGridLayout>

#include "ui/audit/plot_view.h"
#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

using namespace auditing;

constexpr int kPicturePx = 128;

QString factsOf(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    QStringList lines{"Paired by " + qText(nameOf(pair.how)) + "."};
    if (result.reading) {
        lines[0] += " Checked " + countText(result.reading->elements, "value") + "; the largest error is " +
                    numberText(result.reading->maxAbsError, 3) + ".";
    }
    if (result.layout() != nullptr) lines << "Found: " + qText(result.layout()->text());
    if (!result.ok && !pair.expectation.layouts.empty())
        lines << "Expected by the " + qText(nameOf(pair.expectation.basis)) + ": " +
                     qText(pair.expectation.layouts[0].text());
    return lines.join('\n');
}

}  // namespace

PairView::PairView(QBoxLayout* buttons) : m_rows(new PlotView("rowPlot")) {
    auto* pictures = new QGridLayout;
    for (int i = 0; i < 3; ++i) {
        m_pictures[i] = makeLabel();
        m_pictures[i]->setFixedSize(kPicturePx, kPicturePx);
        m_captions[i] = makeLabel({}, Tone::Muted);
        m_captions[i]->setFont(textFont(0.86));
        m_captions[i]->setFixedWidth(kPicturePx);
        pictures->addWidget(m_pictures[i], 0, i);
        pictures->addWidget(m_captions[i], 1, i, Qt::AlignTop);
    }
    pictures->setColumnStretch(3, 1);
    m_summary->setObjectName("pairSummary");
    m_summary->setFont(textFont(1, QFont::Bold));
    for (QLabel* label : {m_summary, m_facts}) {
        label->setWordWrap(true);
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    }
    m_legend->setAlignment(Qt::AlignRight);
    auto* column = new QVBoxLayout(this);
    for (QLabel* label : std::initializer_list<QLabel*>{m_referenceName, m_otherName, m_summary, m_facts})
        column->addWidget(label);
    column->addLayout(pictures);
    column->addWidget(m_legend);
    column->addWidget(m_rows, 1);
    column->addLayout(buttons);
}

void PairView::showRow(const AuditModel& model, int row) {
    const Pair pieces = model.piecesAt(row);
    const AuditedPair* pair = model.pairAt(row);
    const bool checked = pair != nullptr && pair->result;
    const std::array<const Piece*, 2> sides{&pieces.reference, &pieces.other};
    m_referenceName->setLine(sides[0]->entry != nullptr ? qText(sides[0]->title()) : "");
    m_otherName->setLine(sides[1]->entry != nullptr ? "→ " + qText(sides[1]->title()) : "");
    m_summary->setText(row < 0 ? "" : model.data(model.index(row, AuditModel::Change), Qt::DisplayRole).toString());
    setTone(*m_summary, checked && !pair->result->ok ? Tone::Danger : Tone::Normal);
    m_facts->setText(checked ? factsOf(*pair) : "");

    const std::array<SmallImage, 3> images =
        checked ? thumbnailsOf(*pair->result, theme().dark) : std::array<SmallImage, 3>{};
    for (std::size_t i = 0; i < images.size(); ++i) {
        const int side = qRound(kPicturePx * devicePixelRatioF());
        QPixmap picture =
            images[i].pixels.empty() ? QPixmap() : QPixmap::fromImage(imageOf(images[i]).scaled(side, side));
        picture.setDevicePixelRatio(devicePixelRatioF());
        m_pictures[i]->setPixmap(picture);
        QString caption = picture.isNull() ? "" : qText(kThumbnailTitles[i]);
        if (!picture.isNull()) {
            caption += i < 2 ? ", " + qText(sides[i]->storage()) + "\n" + listText(sides[i]->shape(), "×")
                             : "\n" + countText(pair->result->reading->mismatched);
        }
        m_captions[i]->setText(caption);
    }
    m_rows->setPlot(checked ? rowAgainstRow(*pair) : Plot{});
    const std::vector<Plot::Point>& points = m_rows->plot().points;
    m_legend->setText(!points.empty() && points.front().mark == Plot::Mark::Expected ? "× found   ○ expected" : "");
}

}  // namespace layoutscope
