#pragma once

class QLayout;

namespace layoutscope {

class MainWindow;

/// Builds the menus and their shortcuts from the one table of actions, and adds the buttons of the commonest to `bar`.
void installActions(MainWindow& window, QLayout& bar);

}  // namespace layoutscope
