#include "ui/audit/audit_model.h"

#include <QPainter>
#include <QRegularExpression>

#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

using namespace auditing;

QImage stripOf(const PairResult& result) {
    constexpr int kSide = 2 * AuditModel::kThumbnailPx;
    constexpr int kPitch = kSide + 6;
    QImage strip(3 * kPitch, kSide, QImage::Format_ARGB32_Premultiplied);
    strip.fill(Qt::transparent);
    int left = 0;
    for (const SmallImage& image : thumbnailsOf(result, theme().dark)) {
        QPainter(&strip).drawImage(QRect(left, 0, kSide, kSide), imageOf(image));
        left += kPitch;
    }
    strip.setDevicePixelRatio(2);
    return strip;
}

/// So that layer 2 sorts before layer 10.
QString withPaddedNumbers(QString name) {
    static const QRegularExpression number("\\d+");
    for (auto found = number.match(name); found.hasMatch();) {
        const QString padded = found.captured().rightJustified(9, '0');
        const qsizetype start = found.capturedStart();
        name.replace(start, found.capturedLength(), padded);
        found = number.match(name, start + padded.size());
    }
    return name;
}

}  // namespace

QColor colourOf(Severity severity) {
    return severity == Severity::Failure  ? theme().danger
           : severity == Severity::Notice ? theme().warning
                                          : theme().accent;
}

void AuditModel::setAudit(Audit audit) {
    const auto same = [](const Pair& a, const Pair& b) {
        return a.reference.entry == b.reference.entry && a.other.entry == b.other.entry;
    };
    if (!audit.pairs.empty() && audit.unpairedReferences == m_audit.unpairedReferences &&
        audit.unpairedOthers == m_audit.unpairedOthers && std::ranges::equal(audit.pairs, m_audit.pairs, same)) {
        m_audit = std::move(audit);
        Q_EMIT dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
        return;
    }
    beginResetModel();
    m_audit = std::move(audit);
    endResetModel();
}

void AuditModel::setPair(std::size_t at, const AuditedPair& pair) {
    m_audit.pairs[at] = pair;
    Q_EMIT dataChanged(index(static_cast<int>(at), 0), index(static_cast<int>(at), ColumnCount - 1));
}

const AuditedPair* AuditModel::pairAt(int row) const {
    return row >= 0 && row < std::ssize(m_audit.pairs) ? &m_audit.pairs[row] : nullptr;
}

Pair AuditModel::piecesAt(int row) const {
    if (const AuditedPair* pair = pairAt(row)) return *pair;
    if (row < 0) return {};
    const std::size_t at = row - m_audit.pairs.size();
    const Entries& references = m_audit.unpairedReferences;
    return at < references.size() ? Pair{.reference = {references[at]}}
                                  : Pair{.other = {m_audit.unpairedOthers[at - references.size()]}};
}

int AuditModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0
                            : static_cast<int>(m_audit.pairs.size() + m_audit.unpairedReferences.size() +
                                               m_audit.unpairedOthers.size());
}

int AuditModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : ColumnCount;
}

std::optional<Severity> AuditModel::severityAt(int row) const {
    if (const AuditedPair* pair = pairAt(row)) return pair->result ? std::optional(severityOf(*pair)) : std::nullopt;
    const TensorEntry* extra = piecesAt(row).other.entry;
    return extra == nullptr || m_audit.failsOn(*extra) ? Severity::Failure : Severity::Notice;
}

QString AuditModel::textAt(int row, int column) const {
    const Pair pieces = piecesAt(row);
    if (column == Reference || column == Other) {
        const Piece& piece = column == Reference ? pieces.reference : pieces.other;
        return piece.entry != nullptr ? qText(piece.title()) : "–";
    }
    const std::optional<Severity> severity = severityAt(row);
    if (column == Result) return severity ? qText(nameOf(*severity)) : "…";
    const AuditedPair* pair = pairAt(row);
    if (pair == nullptr && column == Change)
        return pieces.other.entry == nullptr ? "only in the reference" : "not in the reference";
    if (pair == nullptr || !pair->result || column == Pictures) return {};
    if (column == RelativeError) return qText(errorText(*pair->result));
    return qText(severityOf(*pair) == Severity::Notice ? oddityOf(*pair) : summaryOf(*pair));
}

QVariant AuditModel::sortKeyAt(int row, int column) const {
    const AuditedPair* pair = pairAt(row);
    if (column == Result || column == Pictures)
        return severityAt(row) ? 2 * static_cast<int>(*severityAt(row)) + (pair == nullptr ? 1 : 0) : 6;
    if (column == RelativeError)
        return pair != nullptr && pair->result && pair->result->reading ? pair->result->reading->relativeError() : -1.0;
    return withPaddedNumbers(textAt(row, column));
}

QVariant AuditModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const int row = index.row();
    const int column = index.column();
    const AuditedPair* pair = pairAt(row);
    if (role == Qt::DisplayRole) return textAt(row, column);
    if (role == kSortRole) return sortKeyAt(row, column);
    if (role == Qt::ToolTipRole)
        return plainTooltip(column == Pictures ? "The reference, the other, and where values are wrong"
                                               : textAt(row, column));
    if (role == Qt::DecorationRole && column == Pictures && pair != nullptr && pair->result)
        return stripOf(*pair->result);
    if (role == Qt::ForegroundRole && column == Result)
        return severityAt(row) ? colourOf(*severityAt(row)) : theme().muted;
    if (role == Qt::FontRole && column == Result) return textFont(1, QFont::Bold);
    return {};
}

QVariant AuditModel::headerData(int section, Qt::Orientation orientation, int role) const {
    constexpr std::array<const char*, ColumnCount> kTitles{"Result",        "",     "Reference", "Other",
                                                           "What happened", "Error"};
    return orientation == Qt::Horizontal && role == Qt::DisplayRole ? kTitles.at(section) : QVariant();
}

}  // namespace layoutscope
