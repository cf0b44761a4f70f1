#include "ui/dialogs/dtype_dialog.h"

#include "core/tensor/dtype_names.h"
#include "ui/dialogs/table_dialog.h"
#include "ui/widgets/text.h"

namespace layoutscope {

void showDTypeDialog(QWidget& parent) {
    QStringList columns{"Bits", "Largest"};
    for (const FrameworkInfo& framework : kFrameworks) columns << qText(framework.title);
    auto* dialog = new TableDialog(parent, "Dtypes", columns);
    dialog->setCaption(
        "Each dtype's name and code in each framework. The dtype boxes take these names, and codes "
        "such as nnvm:12.");
    for (const DTypeInfo& info : kDTypes) {
        QStringList cells{QString::number(info.format.bits), numberText(valueOf(highestBits(info.dtype), info.dtype))};
        for (const FrameworkInfo& framework : kFrameworks) {
            const std::optional<FrameworkDType> there = dtypeIn(framework.framework, info.dtype);
            cells << (there ? qText(there->text()) : "");
        }
        dialog->addRow(qText(info.name), cells);
    }
    dialog->resize(1100, 650);
    dialog->show();
}

}  // namespace layoutscope
