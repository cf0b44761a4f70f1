#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

/// How a tensor with too few axes gets more. Lifting only adds axes of size 1.
enum class Lift {
    None,
    ToMatrix,  ///< Leading axes up to rank 2.
    ToNchw,    ///< N is 1 and the sizes fill from C onwards, unless `axes=` says otherwise.
    ToNcdhw,
};

/// What a catalog row may consult to size its pattern.
struct SizingContext {
    Shape shape;  ///< After lifting.
    DType dtype;
    std::map<std::string, std::int64_t, std::less<>> sizes;  ///< The parameters that were given; the row adds the rest.
};

struct CatalogEntry {
    std::string name;
    std::string vendor;
    std::vector<std::string> aliases;
    std::string summary;  ///< A sentence on why it exists.
    std::string pattern;  ///< `{x}` stands for the size x.
    Lift lift = Lift::None;
    std::vector<std::string> parameters;  ///< The sizes that users may set, as in `NC1HWC0:c0=8`.
    /// Fills in the sizes, and may replace the pattern. Throws an Error if the tensor does not suit the layout.
    void (*size)(SizingContext& context, std::string& pattern) = nullptr;
};

/// Every named layout.
[[nodiscard]] const std::vector<CatalogEntry>& catalog();

/// By name or alias, in any letter case. Null if there is none.
[[nodiscard]] const CatalogEntry* findCatalogEntry(std::string_view name);

/// The entries whose name, alias, vendor or summary contains `query` in any case, best match first.
[[nodiscard]] std::vector<const CatalogEntry*> searchCatalog(std::string_view query);

/// Why the entry cannot hold this tensor; empty if it can.
[[nodiscard]] std::string whyUnfit(const CatalogEntry& entry, const Shape& shape, DType dtype);

}  // namespace layoutscope
