#include "core/session/tensor_tree.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"

namespace layoutscope {

std::shared_ptr<const TensorEntry> entryCalled(const std::shared_ptr<const Listing>& listing, const std::string& name) {
    if (!listing) return nullptr;
    const auto found = std::ranges::find(listing->tensors, name, &TensorEntry::name);
    if (found != listing->tensors.end()) return {listing, &*found};
    try {
        return name.empty() ? nullptr : std::shared_ptr<const TensorEntry>(listing, &findTensor(*listing, name));
    } catch (const Error&) {
        return nullptr;
    }
}

const TensorEntry& firstUsable(const Listing& listing) {
    const auto found =
        std::ranges::find_if(listing.tensors, [](const TensorEntry& tensor) { return tensor.unsupported.empty(); });
    return found == listing.tensors.end() ? listing.tensors.front() : *found;
}

std::string titleOf(const Listing& listing) {
    if (listing.path.empty()) return "Examples";
    return (listing.path.has_filename() ? listing.path : listing.path.parent_path()).filename().string();
}

std::string titleAmong(const Listing& listing, const Listings& others) {
    const auto withFolder = +[](const Listing& each) {
        const std::filesystem::path folder = (each.path / "..").lexically_normal().parent_path();
        return (folder.filename() / titleOf(each)).string();
    };
    const auto isShared = [&](std::string (*title)(const Listing&)) {
        return std::ranges::any_of(
            others, [&](const auto& other) { return other->path != listing.path && title(*other) == title(listing); });
    };
    return !isShared(titleOf) ? titleOf(listing) : !isShared(withFolder) ? withFolder(listing) : listing.path.string();
}

TensorTree::TensorTree(Listings listings, std::string_view filter) : m_listings(std::move(listings)) {
    for (const auto& listing : m_listings) addListing(*listing, toLower(trim(filter)));
}

std::size_t TensorTree::add(std::size_t parent, std::string label, const Listing& listing, const TensorEntry* tensor) {
    const auto row = static_cast<int>(m_nodes[parent].children.size());
    m_nodes[parent].children.push_back(m_nodes.size());
    m_nodes.push_back({std::move(label), &listing, tensor, parent, row});
    if (tensor != nullptr) ++m_tensorCount;
    return m_nodes.size() - 1;
}

void TensorTree::addListing(const Listing& listing, const std::string& filter) {
    const auto matches = [&](std::string_view text) { return toLower(text).find(filter) != std::string::npos; };
    const bool keepsAll = matches(titleOf(listing));
    if (listing.tensors.size() == 1 && listing.tensors[0].name.empty()) {
        if (keepsAll) add(kRoot, titleOf(listing), listing, listing.tensors.data());
        return;
    }

    std::optional<std::size_t> file;
    std::unordered_map<std::string, std::size_t> scopes;  // By the part of a name that leads to them.
    std::vector<char> separators;                         // After each scope's label, by node.
    for (const TensorEntry& tensor : listing.tensors) {
        if (!keepsAll && !matches(tensor.name)) continue;
        if (!file) file = add(kRoot, titleOf(listing), listing, nullptr);
        std::vector<std::string> parts = nameScopes(tensor.name);
        std::size_t parent = *file;
        std::string prefix;
        std::size_t partEnd = 0;
        for (std::size_t depth = 0; depth + 1 < parts.size(); ++depth) {
            partEnd = tensor.name.find(parts[depth], partEnd) + parts[depth].size();
            const char separator = tensor.name[partEnd] == '.' ? '.' : '/';
            prefix.append(parts[depth]).push_back(separator);
            const auto [scope, isNew] = scopes.try_emplace(prefix, m_nodes.size());
            if (isNew) {
                add(parent, std::move(parts[depth]), listing, nullptr);
                separators.resize(m_nodes.size(), separator);
            }
            parent = scope->second;
        }
        add(parent, std::move(parts.back()), listing, &tensor);
    }
    if (file) mergeLoneScopes(*file + 1, separators);
}

void TensorTree::mergeLoneScopes(std::size_t first, const std::vector<char>& separators) {
    // Parents come before their children, so one pass merges a chain of any length.
    for (std::size_t id = first; id < m_nodes.size(); ++id) {
        const Node& scope = m_nodes[id];
        if (scope.children.size() != 1) continue;
        Node& child = m_nodes[scope.children[0]];
        child.label = scope.label + separators[id] + child.label;
        child.parent = scope.parent;
        child.row = scope.row;
        m_nodes[scope.parent].children[scope.row] = scope.children[0];
    }
}

std::optional<std::size_t> TensorTree::find(const std::filesystem::path& path, std::string_view name) const {
    for (std::size_t id = 0; id < m_nodes.size(); ++id) {
        const Node& node = m_nodes[id];
        if (node.tensor != nullptr && node.tensor->name == name && node.listing->path == path) return id;
    }
    return std::nullopt;
}

}  // namespace layoutscope
