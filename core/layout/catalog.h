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
    /// Set only for an operator's name such as NCHW4_NCHW32, which stands for both sides of a conversion: this is the
    /// layout to read as, and `pattern` is the one to convert to. Layout::make() refuses such a name.
    std::string sourceLayout;
};

/// Every named layout: the built-in ones, then the user's (see user_layouts.h).
/// To find those that mean the same bytes, see equivalentNames() in core/convert/equivalence.h.
[[nodiscard]] const std::vector<CatalogEntry>& catalog();
[[nodiscard]] const std::vector<CatalogEntry>& builtInCatalog();

/// Whether `name` is the entry's name or one of its aliases, in any letter case.
[[nodiscard]] bool isCalled(const CatalogEntry& entry, std::string_view name);

/// By name or alias, in any letter case. Null if there is none.
[[nodiscard]] const CatalogEntry* findCatalogEntry(std::string_view name);

/// The entries whose name, alias, vendor or summary contains `query` in any case, best match first.
[[nodiscard]] std::vector<const CatalogEntry*> searchCatalog(std::string_view query);

/// Why the entry cannot hold this tensor; empty if it can.
[[nodiscard]] std::string whyUnfit(const CatalogEntry& entry, const Shape& shape, DType dtype);

}  // namespace layoutscope
