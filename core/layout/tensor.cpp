#include "core/layout/tensor.h"

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {

Tensor::Tensor(StoredArray stored, Layout layout) : m_stored(std::move(stored)), m_layout(std::move(layout)) {
    const std::int64_t count = elementCount(m_stored.shape);
    if (count != m_layout.slotCount()) {
        fail("{} as {} takes {} elements, but the data has {}", shapeText(m_layout.shape()), m_layout.text(),
             withThousands(m_layout.slotCount()), withThousands(count));
    }
    m_stored.checkFootprint();
}

}  // namespace layoutscope
