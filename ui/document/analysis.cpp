#include "ui/document/analysis.h"

#include <malloc.h>

#include <utility>

#include "core/view/shading.h"

namespace layoutscope {
namespace {

constexpr auto kCounting = "Counting values";
constexpr auto kGuessing = "Guessing";

bool castsAlike(const Shown& a, const Shown& b) {
    if (a.diagnosis || b.diagnosis) return a.diagnosis == b.diagnosis;
    // With no data, the shape and the dtype may come from the target's text.
    const bool isSameTensor =
        a.input.tensor.shape() == b.input.tensor.shape() && a.input.tensor.dtype() == b.input.tensor.dtype();
    return a.reads(b.sources, b.settings) && isSameTensor && a.scene.conversion.dtype == b.scene.conversion.dtype &&
           a.scene.conversion.cast == b.scene.conversion.cast;
}

}  // namespace

Analysis::Analysis(Tasks& tasks, std::function<void()> changed, std::function<void()> guessed)
    : m_tasks(tasks), m_changed(std::move(changed)), m_guessed(std::move(guessed)) {}

void Analysis::guess(const std::shared_ptr<const TensorEntry>& entry, const InputDescription& description) {
    const auto last = std::exchange(m_guessedAt, {entry, description});
    if (last.first != entry) {
        m_guesses.clear();
        m_tasks.cancel(kGuessing);
        m_guessed();
    }
    if (!entry || last == m_guessedAt) return;
    m_tasks.run(kGuessing, [this, entry, description, earlier = m_guesses](const PassControl& control) {
        return [this, guesses = guessesFor(*entry, description, earlier, control.stop)] {
            m_guesses = guesses;
            m_guessed();
        };
    });
}

void Analysis::follow(const std::shared_ptr<const Shown>& shown) {
    const std::shared_ptr<const Shown> last = std::exchange(m_shown, shown);
    if (!last || !castsAlike(*last, *shown) || (!m_castReport && !m_tasks.isRunning(kCounting))) {
        m_castReport.reset();
        m_tasks.run(kCounting, [this, shown](const PassControl& control) {
            return [this, report = reportOf(shown->scene, control)] {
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
