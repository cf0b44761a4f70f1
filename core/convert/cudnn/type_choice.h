#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "core/convert/cudnn/transform.h"

namespace layoutscope::gpu {

/// The transform is arithmetic (1·x + 0·y), and promises nothing about NaN, -0, subnormals or rounding. So elements
/// keep their type only if the source holds no such value, and otherwise travel as bytes. A cast must widen exactly.
/// The last source's scan is remembered, so that its pieces cost one in all. Safe to share between threads.
class TypeChooser {
public:
    /// Throws Declined, with the reason.
    [[nodiscard]] TransformTypes choose(const Conversion& conversion);

private:
    struct Scan {
        std::weak_ptr<const Storage> storage;
        std::span<const std::byte> footprint;
        DType dtype = DType::Bool;
        bool survives = false;
    };

    bool survivesArithmetic(const StoredArray& array);

    std::mutex m_mutex;
    Scan m_last;
};

}  // namespace layoutscope::gpu
