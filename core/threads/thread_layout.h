#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/catalog.h"
#include "core/layout/pasted.h"

namespace layoutscope {

/// The most elements that a tile may have, and the most registers of all its threads together.
inline constexpr std::int64_t kMaxTileElements = std::int64_t{1} << 20;

/// A register here holds one element, of any width. Threads count through the warps.
struct Owner {
    int thread = 0;
    int reg = 0;

    friend bool operator==(const Owner&, const Owner&) = default;
};

/// Says which element of a tile each register of each thread holds. An element is its row-major position in the shape.
/// Both directions are tables, so a look-up takes no arithmetic. Immutable, cheap to copy and safe to share.
class ThreadLayout {
public:
    static constexpr std::int32_t kNoElement = -1;

    /// `text` is CuTe's thread-value layout, one of Triton's distributed encodings, or any layout whose last two device
    /// axes are the thread and the register, as those of fragmentCatalog() are; its other axes give further registers.
    /// Throws a LayoutError that points into `text`.
    [[nodiscard]] static ThreadLayout make(std::string_view text, const Shape& shape, DType dtype);

    [[nodiscard]] const std::string& text() const;
    [[nodiscard]] const Shape& shape() const;
    [[nodiscard]] int threadCount() const;
    /// Of each thread.
    [[nodiscard]] int registerCount() const;
    /// 32, or 64 on AMD.
    [[nodiscard]] int lanesPerWarp() const;
    /// Which reading was taken, where the text has several.
    [[nodiscard]] const std::vector<std::string>& notes() const;

    /// kNoElement where a fragment reaches past the tile.
    [[nodiscard]] std::int32_t elementAt(Owner owner) const;
    /// By thread, then by register. An element may have several owners, or none.
    [[nodiscard]] std::span<const Owner> ownersOf(std::int64_t element) const;

private:
    struct Data;
    explicit ThreadLayout(std::shared_ptr<const Data> data) : m_data(std::move(data)) {}

    std::shared_ptr<const Data> m_data;
};

/// The shape and dtype that the text holds. A fragment's name gives the shape of one. Throws a LayoutError.
[[nodiscard]] StatedTensor statedByThreads(std::string_view text);

/// Whether the text is CuTe's or Triton's, and not a name or a pattern.
[[nodiscard]] bool isPastedThreads(std::string_view text);

/// What `first` says, and else `second`. A bare width stands for the usual dtype of that width.
[[nodiscard]] StatedTensor statedTogether(StatedTensor first, const StatedTensor& second = {});

/// The catalog's mma, wgmma and ldmatrix fragments.
[[nodiscard]] std::vector<const CatalogEntry*> fragmentCatalog();

}  // namespace layoutscope
