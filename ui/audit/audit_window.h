#pragma once

#include <QMainWindow>
#include <QSortFilterProxyModel>
#include <filesystem>

#include "ui/audit/audit_model.h"
#include "ui/document/latest_job.h"

class QComboBox;
class QLabel;
class QListWidget;
class QProgressBar;
class QPushButton;
class QTableView;

namespace layoutscope {

class Notice;
class PairView;
class PlotView;
class WriteNotice;

/// Audits one checkpoint against another, and shows the verdicts as they arrive.
class AuditWindow : public QMainWindow {
public:
    /// `expected` is a convention's name or file, or empty. The audit starts at once.
    AuditWindow(std::filesystem::path reference, std::filesystem::path other, const std::string& expected = {});

    [[nodiscard]] const auditing::Audit& audit() const { return m_model.audit(); }
    /// Why the last audit did not run; empty if it did.
    [[nodiscard]] const std::string& failure() const { return m_failure; }

protected:
    void changeEvent(QEvent* event) override;

private:
    [[nodiscard]] QWidget* makeBar();
    [[nodiscard]] QWidget* makeOverview();
    void setUpTable();
    void chooseConvention(int item);
    void start();
    void finish(const auditing::Audit& audit);
    void showActivity();
    void showFindings();
    void showCurrent();
    [[nodiscard]] int currentRow() const;
    void selectRow(int row);
    void pairByHand();
    [[nodiscard]] std::optional<Layout> currentLayout() const;
    void openSideBySide();
    void save(const QString& title, const QString& filter, const QString& name,
              std::string (*textOf)(const auditing::Audit&));

    std::filesystem::path m_referencePath;
    std::filesystem::path m_otherPath;
    std::string m_expected;
    auditing::Convention m_handPairs;
    std::string m_failure;
    bool m_finished = false;
    std::vector<auditing::Finding> m_shownFindings;

    AuditModel m_model;
    QSortFilterProxyModel m_sorted;
    QComboBox* m_conventions = nullptr;
    QLabel* m_verdict = nullptr;
    QProgressBar* m_progress = nullptr;
    QPushButton* m_runButton = nullptr;
    QList<QPushButton*> m_saveButtons;
    QPushButton* m_pairButton = nullptr;
    QPushButton* m_openButton = nullptr;
    Notice* m_problem = nullptr;
    WriteNotice* m_written = nullptr;
    QListWidget* m_findings = nullptr;
    PlotView* m_errors = nullptr;
    QTableView* m_table = nullptr;
    PairView* m_pairView = nullptr;
    LatestJob m_job{[this] { showActivity(); }};
};

/// Asks for two checkpoints, and opens a window that audits them.
void askForAudit(QWidget& parent);

}  // namespace layoutscope
