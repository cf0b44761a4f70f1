#include "ui/document/description_memory.h"

#include <QSettings>
#include <algorithm>

#include "core/base/text.h"
#include "core/session/workspace.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// Empty for an entry that describes itself.
std::string kindOf(const std::filesystem::path& path, const TensorEntry& entry) {
    const std::filesystem::path whole = entry.name.empty() ? path : path / entry.name;
    if (entry.raw) return shapeText(entry.shape) + toLower(whole.extension().string());
    return entry.layout.empty() || entry.logicalShape ? "" : shapeText(entry.shape) + whole.string();
}

}  // namespace

DescriptionMemory::DescriptionMemory(bool lasting) : m_lasting(lasting) {
    m_saving.setSingleShot(true);
    m_saving.setInterval(1000);
    QObject::connect(&m_saving, &QTimer::timeout, &m_saving, [this] { save(); });
    if (!lasting) return;
    for (const QString& json : QSettings().value("descriptions").toStringList()) {
        try {
            const Workspace described = parseWorkspace(json.toStdString(), {});
            m_described.emplace_back(described.title, described.settings);
        } catch (const Error&) {
            continue;  // From a later release. It costs no more than describing that file again.
        }
    }
}

DescriptionMemory::~DescriptionMemory() {
    if (m_saving.isActive()) save();
}

void DescriptionMemory::remember(const TensorEntry& entry, const Settings& settings) {
    constexpr std::size_t kMostKinds = 100;
    const std::string kind = qText(kindOf(settings.path, entry)).toStdString();
    if (kind.empty() || trim(settings.input.shape).empty()) return;
    std::erase_if(m_described, [&](const auto& described) { return described.first == kind; });
    m_described.insert(m_described.begin(), {kind, {.input = settings.input, .pitchBytes = settings.pitchBytes}});
    m_described.front().second.input.tensor.clear();
    if (m_described.size() > kMostKinds) m_described.pop_back();
    if (m_lasting) m_saving.start();
}

std::optional<Settings> DescriptionMemory::recall(const std::filesystem::path& path, const TensorEntry& entry) const {
    const auto found = std::ranges::find(m_described, kindOf(path, entry), [](const auto& each) { return each.first; });
    return found == m_described.end() ? std::nullopt : std::optional(found->second);
}

void DescriptionMemory::save() const {
    QStringList all;
    for (const auto& [kind, settings] : m_described) {
        try {
            all << qText(workspaceJson({.settings = settings, .title = kind}, {}));
        } catch (const Error&) {
            continue;  // A flag that is not UTF-8 is remembered for this run only.
        }
    }
    QSettings().setValue("descriptions", all);
}

}  // namespace layoutscope
