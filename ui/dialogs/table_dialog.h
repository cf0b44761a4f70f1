#pragma once

#include <QDialog>

class QLabel;
class QTableWidget;

namespace layoutscope {

/// A table to read and copy from, under a line that explains it. It deletes itself when it is closed.
class TableDialog : public QDialog {
public:
    TableDialog(QWidget& parent, const QString& title, const QStringList& columns);

    void setCaption(const QString& caption);
    void addRow(const QString& name, const QStringList& cells);

private:
    QLabel* m_caption;
    QTableWidget* m_table;
};

}  // namespace layoutscope
