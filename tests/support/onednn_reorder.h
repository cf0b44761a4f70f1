#pragma once

// oneDNN's reorder: an independent oracle for the tests and a peer for the benchmark.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

class OnednnReorder {
public:
    struct Side {
        DType dtype;
        std::string tag;  ///< One of tags().
    };

    /// Every format tag that the installed oneDNN has, such as `aBcd16b`.
    [[nodiscard]] static std::vector<std::string> tags();
    /// Empty if oneDNN lacks a tag, a dtype or the reorder between them.
    [[nodiscard]] static std::optional<OnednnReorder> make(const Shape& shape, const Side& from, const Side& to);

    [[nodiscard]] std::size_t resultBytes() const;
    /// Padding is written as zero.
    void run(std::span<const std::byte> source, std::span<std::byte> result) const;

private:
    struct Parts;
    explicit OnednnReorder(std::shared_ptr<Parts> parts) : m_parts(std::move(parts)) {}

    std::shared_ptr<Parts> m_parts;
};

}  // namespace layoutscope
