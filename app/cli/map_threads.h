#pragma once

// What `map --threads` prints.

#include <optional>

#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/threads/tile_access.h"

namespace layoutscope::cli {

/// `element` is the one that was asked for. With `all`, every element's owners are listed.
void addThreads(Json& json, const ThreadLayout& threads, const std::optional<Index>& element, bool all);
void addThreads(std::vector<Row>& rows, const ThreadLayout& threads, const std::optional<Index>& element);

/// With `all`, every access is listed, and not only the worst.
void addAccess(Json& json, const TileAccess& access, bool all);
void addAccess(std::vector<Row>& rows, const TileAccess& access);
void printAccesses(const TileAccess& access);

/// "T4:1", or "T4:1|T68:1" for copies.
[[nodiscard]] std::string ownersText(const ThreadLayout& threads, std::int64_t element);

}  // namespace layoutscope::cli
