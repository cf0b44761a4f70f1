#include "ui/document/audit_run.h"

#include <utility>

namespace layoutscope {
namespace {

constexpr auto kAuditing = "Checking every pair";

}  // namespace

AuditRun::AuditRun(Tasks& tasks, std::function<void()> changed) : m_tasks(tasks), m_changed(std::move(changed)) {}

void AuditRun::follow(const Settings& settings, const Sources& sources) {
    std::pair<Sources, ComparisonSettings> subject;
    if (settings.listsPairs()) {
        const ComparisonSettings& asked = *settings.comparison;
        subject = {{sources.listing, sources.reference},
                   {.kind = asked.kind,
                    .expected = asked.expected,
                    .handPairs = asked.handPairs,
                    .rawDumps = asked.rawDumps,
                    .graph = asked.graph}};
    }
    if (std::exchange(m_subject, subject) == subject) return;
    m_list.reset();
    m_failure.clear();
    if (!subject.first.listing) return m_tasks.cancel(kAuditing);
    const auto taking = [this](std::shared_ptr<const PairList> list) {
        return [this, list = std::move(list)] { replaceList(list); };
    };
    const auto work = [subject, taking](const PassControl& control) {
        const auto arrived = [&](std::shared_ptr<const PairList> list) {
            LatestJob::deliver(control.stop, taking(std::move(list)));
        };
        return taking(listPairs(subject.first.reference, subject.first.listing, subject.second, control, arrived));
    };
    m_tasks.run(kAuditing, work, [this](const std::string& message) {
        m_failure = message;
        m_changed();
    });
}

void AuditRun::replaceList(std::shared_ptr<const PairList> list) {
    const auto last = std::make_shared<std::shared_ptr<const PairList>>(std::exchange(m_list, std::move(list)));
    m_changed();
    const auto free = [last](const PassControl&) {
        last->reset();
        return [] {};
    };
    m_freeing.start(free, [](const std::string& /*message*/) {});
}

Outcome AuditRun::outcome() const {
    if (m_list && m_list->isFinished()) return m_list->outcome();
    const std::string sofar = m_list ? m_list->outcome().account : "";
    if (m_tasks.isRunning(kAuditing)) return {std::nullopt, "Checking", m_list ? sofar : "Pairing the tensors…"};
    return {std::nullopt, "Stopped", "The pairs were not all checked; F5 starts again. " + sofar};
}

}  // namespace layoutscope
