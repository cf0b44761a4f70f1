#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/convert/converter.h"
#include "tests/support/onednn_reorder.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

/// Whether our `layout` gives the bytes that oneDNN gives for `tag`, on both of our host backends.
void expectOnednnBytes(Random& random, const Shape& shape, const std::string& layout, const std::string& tag) {
    SCOPED_TRACE(layout + " on " + shapeText(shape));
    // oneDNN may pass an int32 through a float, so only int8 is sure to keep random bits.
    constexpr DType kType = DType::Int8;
    const std::string plain = std::string("abcdefghijkl").substr(0, shape.size());
    const std::optional<OnednnReorder> reorder = OnednnReorder::make(shape, {kType, plain}, {kType, tag});
    ASSERT_TRUE(reorder);
    const Tensor source = randomTensor(random, Layout::plain(shape), kType);
    std::vector<std::byte> expected(reorder->resultBytes());
    reorder->run(source.stored().footprint(), expected);

    const Conversion forward{source, Layout::make(layout, shape, kType), kType};
    for (const char* backend : {"reference", "cpu"}) {
        EXPECT_TRUE(std::ranges::equal(Converter(backend).convert(forward).tensor.stored().footprint(), expected))
            << backend;
    }
    const Tensor theirs({.storage = Buffer::copyOf(expected), .dtype = kType, .shape = forward.layout.deviceShape()},
                        forward.layout);
    const Tensor back = Converter("cpu").convert({theirs, source.layout(), kType}).tensor;
    EXPECT_TRUE(std::ranges::equal(back.stored().footprint(), source.stored().footprint()));
}

TEST(Onednn, EveryTagGivesTheBytesOfItsReorder) {
    const std::vector<std::string> tags = OnednnReorder::tags();
    ASSERT_GT(tags.size(), 300);
    Random random(1);
    for (const std::string& tag : tags) {
        std::set<char> letters;
        for (const char letter : toLower(tag)) {
            if (isLetter(letter)) letters.insert(letter);
        }
        Shape shape;
        for (const char letter : letters) {
            const bool blocked = tag.find(static_cast<char>(letter - 'a' + 'A')) != std::string::npos;
            shape.push_back(blocked ? random.pick(Shape{5, 19, 35, 67})
                                    : random.between(letters.size() > 5 ? 1 : 2, 2));
        }
        expectOnednnBytes(random, shape, tag, tag);
    }
}

TEST(Onednn, CatalogNamesGiveTheBytesOfTheMatchingTags) {
    Random random(2);
    for (const auto& [name, tag] : {std::pair{"NHWC", "acdb"},
                                    {"HWCN", "cdba"},
                                    {"CHWN", "bcda"},
                                    {"NC1HWC0", "aBcd32b"},
                                    {"NC1HWC0:c0=16", "aBcd16b"},
                                    {"NC1HWC0_C04", "aBcd4b"},
                                    {"NCHW88_FILTER", "ABcd8b8a"},
                                    {"NCHW44_DOT_FILTER", "ABcd4a4b"},
                                    {"VNNI_FILTER", "ABcd4b16a4b"}}) {
        expectOnednnBytes(random, {19, 37, 3, 2}, name, tag);
    }
    expectOnednnBytes(random, {70, 67}, "AMX", "BA16a64b4a");
}

}  // namespace
}  // namespace layoutscope
