#include "ui/dialogs/table_dialog.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QPushButton>
#include <QTableWidget>

#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {

TableDialog::TableDialog(QWidget& parent, const QString& title, const QStringList& columns)
    : QDialog(&parent), m_caption(makeLabel({}, Tone::Muted)), m_table(new QTableWidget) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(title);
    m_caption->setWordWrap(true);
    m_table->setColumnCount(static_cast<int>(columns.size()));
    m_table->setHorizontalHeaderLabels(columns);
    m_table->setEditTriggers(QAbstractItemView::NoEditTriggers);
    m_table->setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
    m_table->horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    m_table->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_table->horizontalHeader()->setStretchLastSection(true);
    m_table->horizontalHeader()->setHighlightSections(false);
    m_table->verticalHeader()->setHighlightSections(false);
    m_table->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 10);

    auto* done = new QPushButton("Close");
    connect(done, &QPushButton::clicked, this, &QDialog::close);
    auto* column = new QVBoxLayout(this);
    column->addWidget(m_caption);
    column->addWidget(m_table, 1);
    column->addWidget(done, 0, Qt::AlignRight);
}

void TableDialog::setCaption(const QString& caption) {
    m_caption->setText(caption);
}

void TableDialog::addRow(const QString& name, const QStringList& cells) {
    const int row = m_table->rowCount();
    m_table->insertRow(row);
    m_table->setVerticalHeaderItem(row, new QTableWidgetItem(name));
    for (int column = 0; column < cells.size(); ++column) {
        auto* item = new QTableWidgetItem(cells[column]);
        item->setToolTip(plainTooltip(cells[column]));
        m_table->setItem(row, column, item);
    }
}

}  // namespace layoutscope
