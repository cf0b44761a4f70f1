#pragma once

#include <QWidget>

#include "ui/document/document.h"

class QMimeData;

namespace layoutscope {

[[nodiscard]] std::vector<std::filesystem::path> localFilesIn(const QMimeData& data);

/// Takes the files that are dropped on a window. While they are dragged, it lies over it and says what each part of
/// the window would do with them.
class DropZones : public QWidget {
public:
    DropZones(Document& document, QWidget& window);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    struct Zone {
        QString title;
        double end = 1;            ///< As a share of the width.
        std::optional<Side> side;  ///< Empty to open the files afresh.
    };

    [[nodiscard]] std::vector<Zone> zonesFor(const std::vector<std::filesystem::path>& files) const;

    Document& m_document;
    std::vector<Zone> m_zones;
    std::size_t m_pointedAt = 0;
};

}  // namespace layoutscope
