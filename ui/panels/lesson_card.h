#pragma once

#include <vector>

#include "ui/document/document.h"
#include "ui/widgets/basics.h"

namespace layoutscope {

/// The saved views in resources/lessons, in the order of their names.
[[nodiscard]] const std::vector<Workspace>& lessons();

/// The text of the workspace that was last restored, with the way to the lessons before and after it. Hidden without
/// one.
class LessonCard : public QFrame {
public:
    explicit LessonCard(Document& document);
};

}  // namespace layoutscope
