#pragma once

// The loops of pooling, which the compiler turns into vectors. T is float or double, and flags are CellSummary's.

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/tensor/cast.h"
#include "core/view/cell_summary.h"

namespace layoutscope {

/// Turns a mask of elements, in place, into the flags of padding.
template <typename T>
void flagPadding(std::span<const T> values, T fill, bool holdsAnything, std::uint8_t* flags);

/// Each result less the value that was aimed at, which is `before` rescaled. Zero where they are equal.
void subtractIntended(std::span<const double> before, const double* results, const std::optional<Rescale>& rescale,
                      bool nanEqualsNan, double* errors);

/// What each of a few columns holds, over any number of rows.
template <typename T>
class ColumnSummaries {
public:
    static constexpr std::int64_t kMostColumns = 512;

    void clear();
    /// Adds rows of `width` cells, from a column on. Numbers that `flags` calls padding are left out. It may be null.
    void add(std::span<const T> numbers, const std::uint8_t* flags, std::int64_t firstColumn, std::int64_t width);
    /// Adds the columns [begin, end) to `summary`.
    void addTo(CellSummary& summary, std::int64_t begin, std::int64_t end) const;

private:
    alignas(64) std::array<T, kMostColumns> m_low;
    alignas(64) std::array<T, kMostColumns> m_high;
    alignas(64) std::array<std::uint8_t, kMostColumns> m_flags;
};

}  // namespace layoutscope
