#include "core/session/tensor_tree.h"

#include <gtest/gtest.h>

namespace layoutscope {
namespace {

Listings listingOf(const std::vector<std::string>& names, const char* path = "/models/net.bin") {
    const auto listing = std::make_shared<Listing>(Listing{.path = path});
    for (const std::string& name : names) listing->tensors.push_back({.name = name});
    return {listing};
}

std::string outline(const TensorTree& tree, std::size_t id = TensorTree::kRoot) {
    std::string inside;
    for (std::size_t row = 0; row < tree[id].children.size(); ++row) {
        const std::size_t child = tree[id].children[row];
        EXPECT_EQ(tree[child].parent, id);
        EXPECT_EQ(tree[child].row, row);
        inside += (row == 0 ? "" : " ") + outline(tree, child);
    }
    return id == TensorTree::kRoot || inside.empty() ? tree[id].label + inside : tree[id].label + "(" + inside + ")";
}

TEST(TensorTree, GroupsByScopeAndMergesLoneScopes) {
    EXPECT_EQ(outline(TensorTree(listingOf({"enc.0.w", "head.fc.w", "enc.0.b", "a/b.c", "a/d", "enc"}))),
              "net.bin(enc.0(w b) head.fc.w a(b.c d) enc)");
}

TEST(TensorTree, AFileWithOneUnnamedTensorIsThatTensor) {
    const TensorTree tree(listingOf({""}));
    EXPECT_EQ(outline(tree), "net.bin");
    EXPECT_EQ(tree.find("/models/net.bin", ""), 1);
}

TEST(TensorTree, FiltersByWholeNameOrFileInAnyCase) {
    const Listings listings = listingOf({"enc.0.w", "enc.0.b", "enc.1.w"}, "/dumps/run/");
    EXPECT_EQ(outline(TensorTree(listings, "C.0")), "run(enc.0(w b))");
    EXPECT_EQ(TensorTree(listings, "RUN").tensorCount(), 3);
    EXPECT_EQ(outline(TensorTree(listings, "nothing")), "");
}

TEST(TensorTree, HoldsAHundredThousandTensors) {
    std::vector<std::string> names(100'000);
    for (int i = 0; i < 100'000; ++i) names[i] = "layers." + std::to_string(i / 10) + ".w" + std::to_string(i % 10);
    const TensorTree tree(listingOf(names));
    const TensorTree::Node& last = tree[tree.find("/models/net.bin", "layers.9999.w9").value()];
    EXPECT_EQ(last.row, 9);
    EXPECT_EQ(tree[last.parent].row, 9999);
}

}  // namespace
}  // namespace layoutscope
