#include "ui/document/history.h"

#include <utility>

namespace layoutscope {
namespace {

int changedBits(const Settings& before, const Settings& after) {
    if (!before.namesSameTensor(after) || before.target.saturate != after.target.saturate) return -1;
    if (before.threads.load != after.threads.load || before.threads.asStored != after.threads.asStored ||
        before.showsPath != after.showsPath)
        return -1;
    std::optional<ComparisonSettings> redescribed = before.comparison;
    if (redescribed) redescribed->reference = after.comparison->reference;
    if (redescribed != after.comparison) return -1;
    int bits = before.colouring != after.colouring ? 1 : 0;
    bits = bits << 1 | (before.comparison != after.comparison ? 1 : 0);
    bits = bits << 1 | (before.backend != after.backend ? 1 : 0);
    bits = bits << 1 | (before.threads.layout != after.threads.layout ? 1 : 0);
    for (const FieldText& field : kFieldTexts) bits = bits << 1 | (field.in(before) != field.in(after) ? 1 : 0);
    return bits;
}

}  // namespace

SettingsChange::SettingsChange(Settings before, Settings after, std::function<void(const Settings&)> load)
    : m_before(std::move(before)),
      m_after(std::move(after)),
      m_load(std::move(load)),
      m_changed(changedBits(m_before, m_after)) {
    m_age.start();
}

bool SettingsChange::mergeWith(const QUndoCommand* later) {
    constexpr int kPauseMs = 1500;
    if (m_age.restart() > kPauseMs) return false;
    m_after = static_cast<const SettingsChange*>(later)->m_after;
    setObsolete(m_after == m_before);
    return true;
}

}  // namespace layoutscope
