#pragma once

#include <QFrame>

#include "ui/fields/form.h"

namespace layoutscope {

class ElidedLabel;

/// "Read as ... → Convert to ...", followed by the device layout's pattern and the other names for its bytes.
/// In a comparison it is "Reference ... Read as ..." and "Other ... Read as ...", whose boxes are the same.
class ConversionBar : public QFrame {
public:
    ConversionBar(Document& document, Form& form);

private:
    void describeLayout();

    Document& m_document;
    ElidedLabel* m_pattern;
    ElidedLabel* m_otherNames;
    LatestJob m_naming;
};

}  // namespace layoutscope
