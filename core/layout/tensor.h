#pragma once

#include <cstdint>

#include "core/layout/layout.h"
#include "core/tensor/stored_array.h"

namespace layoutscope {

/// Stored elements, and the layout that says which logical element each one is. Cheap to copy.
class Tensor {
public:
    /// Throws unless the array lies inside its storage and has exactly the layout's number of slots.
    Tensor(StoredArray stored, Layout layout);
    /// The array as it is stored: the plain layout.
    explicit Tensor(const StoredArray& stored) : Tensor(stored, Layout::plain(stored.shape)) {}

    [[nodiscard]] const StoredArray& stored() const { return m_stored; }
    [[nodiscard]] const Layout& layout() const { return m_layout; }
    [[nodiscard]] DType dtype() const { return m_stored.dtype; }
    [[nodiscard]] const Shape& shape() const { return m_layout.shape(); }

    /// @pre contains(shape(), index).
    [[nodiscard]] std::uint64_t bitsAt(const Index& index) const { return m_stored.bitsAt(m_layout.slotOf(index)); }

private:
    StoredArray m_stored;
    Layout m_layout;
};

}  // namespace layoutscope
