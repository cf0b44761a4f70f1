#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/listing.h"

namespace layoutscope {

using Listings = std::vector<std::shared_ptr<const Listing>>;

/// Null if there is none, or no listing. It keeps the listing alive.
[[nodiscard]] std::shared_ptr<const TensorEntry> entryCalled(const std::shared_ptr<const Listing>& listing,
                                                             const std::string& name);
/// The first that can be read, or else the first. @pre The listing is not empty.
[[nodiscard]] const TensorEntry& firstUsable(const Listing& listing);

/// The file's or folder's own name; "Examples" for a listing with no path.
[[nodiscard]] std::string titleOf(const Listing& listing);

/// The same, with as much of its path as tells it from the others.
[[nodiscard]] std::string titleAmong(const Listing& listing, const Listings& others);

/// The tensors of some listings, grouped by the scopes in their names. A scope with one member is merged with it.
class TensorTree {
public:
    struct Node {
        std::string label;
        const Listing* listing = nullptr;
        const TensorEntry* tensor = nullptr;  ///< Null for a scope or a file.
        std::size_t parent = 0;
        int row = 0;  ///< Among its parent's children.
        std::vector<std::size_t> children;
    };

    /// Its children are the listings.
    static constexpr std::size_t kRoot = 0;

    /// Keeps the tensors whose name, or whose file's, contains `filter` in any letter case.
    explicit TensorTree(Listings listings = {}, std::string_view filter = {});

    [[nodiscard]] const Node& operator[](std::size_t node) const { return m_nodes[node]; }
    [[nodiscard]] std::size_t tensorCount() const { return m_tensorCount; }
    [[nodiscard]] std::optional<std::size_t> find(const std::filesystem::path& path, std::string_view name) const;

private:
    std::size_t add(std::size_t parent, std::string label, const Listing& listing, const TensorEntry* tensor);
    void addListing(const Listing& listing, const std::string& filter);
    void mergeLoneScopes(std::size_t first, const std::vector<char>& separators);

    Listings m_listings;
    std::vector<Node> m_nodes{1};
    std::size_t m_tensorCount = 0;
};

}  // namespace layoutscope
