#pragma once

// What the Compare menu does, other than asking for files.

#include "ui/main_window.h"

namespace layoutscope {

/// With the file that was opened last, other than the one that is shown. Without one, it asks.
void compareWithLatest(MainWindow& window);
/// With the next tensor of the same file, for the user to change. @pre That file has several.
void compareWithinFile(MainWindow& window);
/// Asks which tensor the pair's reference became. @pre A pair that has a reference is shown.
void pairByHand(MainWindow& window);

}  // namespace layoutscope
