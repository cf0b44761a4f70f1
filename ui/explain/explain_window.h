#pragma once

#include "core/analysis/explain/explained_pair.h"
#include "ui/explain/tool_window.h"

class QListWidget;

namespace layoutscope {

class FieldBox;
class MainWindow;
class SideBySide;
class WriteNotice;

/// Explains one tensor of the open files by another: ranked readings, the picked one beside the reference, and the fix.
class ExplainWindow : public ToolWindow {
public:
    explicit ExplainWindow(MainWindow& window);

    /// The window's own, made and shown if need be.
    static ExplainWindow& of(MainWindow& window);

    /// Takes the two files that were opened last.
    void explainLatest();
    void explainPair(const DescribedPair& pair);

private:
    void filesDropped(const QStringList& paths) override;
    [[nodiscard]] FieldBox* makeChooser(const char* objectName, DescribedTensor DescribedPair::* side);
    /// The tensors of the open files whose title has `query` in it, up to a screenful.
    [[nodiscard]] std::vector<DescribedTensor> choices(const QString& query) const;
    [[nodiscard]] DescribedTensor tensorOf(const std::shared_ptr<const Listing>& listing,
                                           const std::string& tensor) const;
    void followFiles();
    void showReadings(const std::vector<QImage>& thumbnails);
    void showReading(int row);
    void saveRestored();

    MainWindow& m_window;
    DescribedPair m_pair;
    bool m_wantsLatest = false;  ///< Files are on their way, or still lacking.
    std::shared_ptr<const ExplainedPair> m_result;
    std::optional<Tensor> m_restored;
    FieldBox* m_reference;
    FieldBox* m_suspect;
    QListWidget* m_readings;
    SideBySide* m_sideBySide;
    WriteNotice* m_written;
    QPushButton* m_save = nullptr;
};

}  // namespace layoutscope
