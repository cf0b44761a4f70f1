#include "core/session/pair_list.h"

#include <gtest/gtest.h>

#include "tests/core/analysis/weights.h"

namespace layoutscope {
namespace {

class ListedPairs : public testing::Test {
protected:
    /// b is a little off, c is all zero, d is lost and e is new.
    ListedPairs() {
        const auto of = [](unsigned seed) { return Weights::random(4, 8, seed); };
        Weights nudged = of(2);
        nudged.values[3] += 0.5F;
        reference = open("r", {of(1).named("a"), of(2).named("b"), of(3).named("c"), of(4).named("d")});
        other = open("o", {of(1).named("a"), nudged.named("b"), Weights{4, 8, std::vector<float>(32)}.named("c"),
                           Weights::random(3, 3, 5).named("Extra")});
    }

    std::shared_ptr<const Listing> open(const std::string& name, const std::vector<SampleTensor>& tensors) {
        return auditing::openCheckpoint(folder.write(name, safetensorsFile(tensors)));
    }

    ScratchFolder folder;
    std::shared_ptr<const Listing> reference;
    std::shared_ptr<const Listing> other;
};

TEST_F(ListedPairs, AreFoundByAnyPartOfTheirNames) {
    std::vector<SampleTensor> tensors;
    tensors.reserve(40);
    for (unsigned i = 0; i < 40; ++i)
        tensors.push_back(Weights::random(2, 2, i).named(std::string(i % 19, '_') + "é" + std::to_string(i * 7919)));
    const auto list = listPairs(open("many", tensors), open("same", tensors), {});
    for (const SampleTensor& tensor : tensors) {
        for (std::size_t begin = 0; begin < tensor.name.size(); ++begin) {
            const std::string part = tensor.name.substr(begin, 1 + begin % 5);
            std::vector<int> having;
            for (int row = 0; row < 40; ++row) {
                if (list->rows()[row]->title.find(part) != std::string::npos) having.push_back(row);
            }
            EXPECT_EQ(list->select(part, PairOrder::AsInTheReference), having) << part;
        }
    }
}

TEST_F(ListedPairs, AreFilteredByNameOrOutcomeAndSorted) {
    const auto list = listPairs(reference, other, {});
    using Rows = std::vector<int>;
    EXPECT_EQ(list->select("", PairOrder::AsInTheReference), (Rows{0, 1, 2, 3, 4}));
    EXPECT_EQ(list->select("", PairOrder::FailuresFirst), (Rows{1, 2, 3, 4, 0}));
    EXPECT_EQ(list->select("", PairOrder::LargestErrorFirst), (Rows{3, 2, 1, 0, 4}));
    EXPECT_EQ(list->select(" FAIL ", PairOrder::LargestErrorFirst), (Rows{3, 2, 1}));
    EXPECT_EQ(list->select("extra", PairOrder::AsInTheReference), Rows{4});
    EXPECT_EQ(list->select("the reference", PairOrder::AsInTheReference), (Rows{3, 4}));
    EXPECT_EQ(list->select("nowhere", PairOrder::AsInTheReference), Rows{});
    EXPECT_EQ(list->find("d", "", 0), 3);
    EXPECT_EQ(list->find("a", "b", 0), std::nullopt);
    EXPECT_EQ(list->nextFailure(3), 1);
    EXPECT_EQ(list->outcome().word, "Fails");
}

TEST_F(ListedPairs, ArriveBeforeAnyIsCheckedAndHaveNoVerdictUntilAllAre) {
    std::shared_ptr<const PairList> first;
    std::stop_source stop;
    const auto arrived = [&](std::shared_ptr<const PairList> list) {
        first = std::move(list);
        stop.request_stop();
    };
    EXPECT_THROW(std::ignore = listPairs(reference, other, {}, {stop.get_token()}, arrived), Cancelled);
    ASSERT_EQ(first->rows().size(), 5);
    EXPECT_EQ(first->rows()[0]->outcome.severity, std::nullopt);
    EXPECT_EQ(first->outcome().severity, std::nullopt);
    EXPECT_EQ(first->finished(), nullptr);
    EXPECT_TRUE(first->errors().points.empty());
}

}  // namespace
}  // namespace layoutscope
