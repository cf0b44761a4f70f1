#pragma once

#include <QFrame>

#include "core/session/example_comparisons.h"
#include "ui/document/document.h"

namespace layoutscope {

/// Writes its files to the cache, and shows them.
void showExample(Document& document, const ExampleComparison& example);

/// Says how to begin, until a file or a lesson has been opened.
class WelcomeCard : public QFrame {
public:
    explicit WelcomeCard(Document& document);
};

}  // namespace layoutscope
