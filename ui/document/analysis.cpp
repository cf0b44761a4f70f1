#include "ui/document/analysis.h"

#include <malloc.h>

#include <utility>

namespace layoutscope {
namespace {

constexpr auto kCounting = "Counting values";

bool castsAlike(const Shown& a, const Shown& b) {
    return a.reads(b.listing, b.settings.input) && a.scene.conversion.dtype == b.scene.conversion.dtype &&
           a.scene.conversion.cast == b.scene.conversion.cast;
}

}  // namespace

Analysis::Analysis(Tasks& tasks, std::function<void()> changed) : m_tasks(tasks), m_changed(std::move(changed)) {}

void Analysis::follow(const std::shared_ptr<const Shown>& shown) {
    const std::shared_ptr<const Shown> last = std::exchange(m_shown, shown);
    if (!last || !castsAlike(*last, *shown) || (!m_castReport && !m_tasks.isRunning(kCounting))) {
        m_castReport.reset();
        m_tasks.run(kCounting, [this, conversion = shown->scene.conversion](const PassControl& control) {
            return [this, report = reportCast(conversion.source, conversion.dtype, conversion.cast, control)] {
                m_castReport = report;
                m_changed();
            };
        });
    }
    m_dirtyPadding.reset();
    m_tasks.run("Checking padding", [this, buffers = shown->scene.buffers](const PassControl& control) {
        const BothSides<std::int64_t> dirty{countDirtyPadding(buffers.source, control),
                                            countDirtyPadding(buffers.result, control)};
        malloc_trim(0);  // The last scene's pieces are free by now, but the C library would keep them.
        return [this, dirty] {
            m_dirtyPadding = dirty;
            m_changed();
        };
    });
}

}  // namespace layoutscope
