#pragma once

#include <atomic>
#include <mutex>
#include <vector>

namespace layoutscope {

/// Records that a signal handler may walk at any moment. Nodes are reused and never freed, so `Record` holds atomics
/// that say whether it is in use. Make the list with `new` and keep it for good, since signals also come during exit.
template <typename Record>
class SignalSafeList {
public:
    [[nodiscard]] Record& acquire() {
        const std::scoped_lock lock(m_mutex);
        if (m_free.empty()) {
            m_head = new Node{.next = m_head};
            return m_head.load()->record;
        }
        Record& record = *m_free.back();
        m_free.pop_back();
        return record;
    }

    void release(Record& record) {
        const std::scoped_lock lock(m_mutex);
        m_free.push_back(&record);
    }

    /// Takes no lock.
    template <typename Visit>
    void forEach(const Visit& visit) {
        for (Node* node = m_head; node != nullptr; node = node->next) visit(node->record);
    }

private:
    struct Node {
        Record record;
        Node* next = nullptr;
    };

    std::atomic<Node*> m_head = nullptr;
    std::mutex m_mutex;
    std::vector<Record*> m_free;
};

}  // namespace layoutscope
