#pragma once

#include <QWidget>

#include "core/threads/remedies.h"
#include "ui/fields/form.h"

class QPushButton;

namespace layoutscope {
class ElidedLabel;
}  // namespace layoutscope

namespace layoutscope::teach {

/// The layout of the threads, what their loads cost, and the changes to the memory that would remove their conflicts.
class ThreadsPage : public QWidget {
public:
    ThreadsPage(Document& document, Form& form);

private:
    void count();
    void showRemedies(std::vector<Remedy> remedies);

    Document& m_document;
    std::array<ElidedLabel*, 6> m_facts{};  ///< Threads, loads, sectors, banks, ldmatrix and Gluon's count.
    std::array<QPushButton*, 2> m_remedyButtons{};
    ElidedLabel* m_noRemedy;
    std::vector<Remedy> m_remedies;
    LatestJob m_counting;
};

}  // namespace layoutscope::teach
