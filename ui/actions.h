#pragma once

namespace layoutscope {

class MainWindow;

/// Builds the menus and their shortcuts from the one table of actions.
void installActions(MainWindow& window);

}  // namespace layoutscope
