#pragma once

#include <QAbstractTableModel>

#include "core/analysis/audit/audit.h"
#include "core/report/audit_pictures.h"

namespace layoutscope {

[[nodiscard]] QColor colourOf(auditing::Severity severity);

/// A row for each pair of an audit, and then one for each tensor that has no partner.
class AuditModel : public QAbstractTableModel {
public:
    enum Column { Result, Pictures, Reference, Other, Change, RelativeError, ColumnCount };
    static constexpr int kSortRole = Qt::UserRole;
    static constexpr int kThumbnailPx = 30;

    [[nodiscard]] const auditing::Audit& audit() const { return m_audit; }
    /// With the same pairs as before, the rows and their selection stay.
    void setAudit(auditing::Audit audit);
    void setPair(std::size_t at, const auditing::AuditedPair& pair);

    /// Null for the row of an unpaired tensor.
    [[nodiscard]] const auditing::AuditedPair* pairAt(int row) const;
    /// An entry is null on the side that has no tensor.
    [[nodiscard]] auditing::Pair piecesAt(int row) const;

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    /// Empty while the pair waits for its verdict.
    [[nodiscard]] std::optional<auditing::Severity> severityAt(int row) const;
    [[nodiscard]] QString textAt(int row, int column) const;
    [[nodiscard]] QVariant sortKeyAt(int row, int column) const;

    auditing::Audit m_audit;
};

}  // namespace layoutscope
