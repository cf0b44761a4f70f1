#pragma once

// What each notation for threads is read into.

#include "core/threads/thread_layout.h"

namespace layoutscope {

struct RegisterTable {
    int threads = 0;
    int registers = 0;
    int lanesPerWarp = 32;
    std::vector<std::int32_t> elements;  ///< Thread by thread.
    std::vector<std::string> notes;
};

/// With no element in any register. Throws past kMaxTileElements.
[[nodiscard]] RegisterTable emptyRegisterTable(std::int64_t threads, std::int64_t registers);

/// Gives each thread the same registers again for each further tile, the first axis fastest, as partition_S() does.
/// @pre The tile's extents divide the shape's first ones.
[[nodiscard]] RegisterTable repeatedOver(const RegisterTable& one, Shape tile, const Shape& shape);

/// A thread-value layout alone, or within what CuTe prints for an MMA atom or a tiled copy.
[[nodiscard]] bool isCuteThreads(std::string_view text);
[[nodiscard]] StatedTensor statedByCuteThreads(std::string_view text);
[[nodiscard]] RegisterTable readCuteThreads(std::string_view text, const Shape& shape);
/// Whether the text is a tiled copy whose atom is ldmatrix or stmatrix.
[[nodiscard]] bool copiesMatrices(std::string_view text);

[[nodiscard]] StatedTensor statedByTritonThreads(std::string_view text);
[[nodiscard]] RegisterTable readTritonThreads(std::string_view text, const Shape& shape);

}  // namespace layoutscope
