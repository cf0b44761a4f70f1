#pragma once

namespace layoutscope {

class MainWindow;

/// Builds the menus and their shortcuts from the one table of actions, with buttons for the commonest beside them.
void installActions(MainWindow& window);

}  // namespace layoutscope
