#include "core/threads/spellings.h"

#include <gtest/gtest.h>

#include "core/convert/slots.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

Layout halves(const std::string& text, const Shape& shape) {
    return Layout::make(text, shape, DType::Float16);
}

TEST(Spellings, OfNamedLayouts) {
    EXPECT_EQ(cuteText(halves("NHWC", {2, 3, 4, 5})), "(_2,_3,_4,_5):(_60,_1,_15,_3)");
    EXPECT_EQ(cuteText(halves("F8_128x4", {128, 8})), "((_32,_4),(_4,_2)):((_16,_4),(_1,_512))");
    EXPECT_EQ(cuteText(halves("SWIZZLE_128B", {1 << 20, 64})), "Sw<3,3,3> o _0 o (_1048576,_64):(_64,_1)");
    EXPECT_EQ(cuteText(halves("pad:h=1,w=1", {2, 3})), "Sw<0,0,0> o _6 o (_2,_3):(_5,_1)");
    EXPECT_EQ(linearText(halves("k c -> k c^k", {2, 4})),
              "#ttg.shared_linear<{offset = [[0, 1], [0, 2], [1, 1]]}, alignment = 16>");
}

TEST(Spellings, AreEmptyWhereTheNotationFallsShort) {
    EXPECT_EQ(cuteText(halves("NC1HWC0", {1, 20, 2, 2})), "");
    EXPECT_EQ(cuteText(halves("g -> g[0,1,2,4,3]", {5})), "");
    EXPECT_EQ(linearText(halves("g -> g[0,1,2,3,4,5,7,6]", {8})), "");
    EXPECT_EQ(linearText(halves("plain", {3, 4})), "");
}

TEST(Spellings, OfRandomLayoutsGiveTheSameSlots) {
    int written = 0;
    for (std::uint64_t seed = 0; seed < 500; ++seed) {
        Random random(seed);
        const Shape shape = seed % 2 == 0 ? randomShape(random, 300) : Shape{8, 32};
        const Layout layout = randomLayout(random, shape, DType::Float16, 3000);
        for (const std::string& text : {layout.pattern(), cuteText(layout), linearText(layout)}) {
            if (text.empty()) continue;
            ++written;
            const std::vector<std::int64_t> slots = slotsOfElements(halves(text, shape));
            for (std::int64_t element = 0; element < std::ssize(slots); ++element)
                ASSERT_EQ(slots[element], layout.slotOf(unflatten(shape, element))) << layout.text() << " as " << text;
        }
    }
    EXPECT_GT(written, 500 + 250);
}

TEST(Spellings, OfAFragment) {
    const ThreadLayout threads = ThreadLayout::make("MMA_M16N8_C", {16, 8}, DType::Float32);
    EXPECT_EQ(cuteText(threads), "((_4,_8),(_2,_2)):((_32,_1),(_16,_8))");
    EXPECT_EQ(linearText(threads),
              "#ttg.linear<{register = [[0, 1], [8, 0]], lane = [[0, 2], [0, 4], [1, 0], [2, 0], "
              "[4, 0]], warp = [], block = []}>");
    EXPECT_EQ(linearText(ThreadLayout::make("(3,2):(2,1)", {6}, DType::Float32)), "");
}

}  // namespace
}  // namespace layoutscope
