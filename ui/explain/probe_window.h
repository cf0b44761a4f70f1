#pragma once

#include <optional>

#include "core/analysis/probe/packer_check.h"
#include "ui/explain/tool_window.h"

namespace layoutscope {

class FieldBox;
class MainWindow;
class SideBySide;

/// Writes probes for a packer, and shows its outputs beside the intended layout.
class ProbeWindow : public ToolWindow {
public:
    /// Starts from the shape, dtype and layout that the main window converts to.
    explicit ProbeWindow(MainWindow& window);

private:
    void filesDropped(const QStringList& paths) override;
    /// Reads the fields, gives advice on them, and checks the outputs if there are any.
    void follow();
    void advise(const ProbeCode& code);
    void check();
    void saveProbes();

    FieldBox* m_shape;
    FieldBox* m_dtype;
    FieldBox* m_layout;
    Notice* m_advice;
    SideBySide* m_sideBySide;
    std::optional<ProbeCode> m_code;  ///< Empty while a field is wrong.
    std::optional<Layout> m_intended;
    std::vector<std::filesystem::path> m_outputs;
};

}  // namespace layoutscope
