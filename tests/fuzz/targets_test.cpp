// Runs the fuzz targets without libFuzzer. A new file format fails here until it has a sample.

#include "tests/fuzz/targets.h"

#include <gtest/gtest.h>

#include <random>

#include "core/base/error.h"

namespace layoutscope::fuzz {
namespace {

class FuzzTarget : public testing::TestWithParam<Target> {};

TEST_P(FuzzTarget, AcceptsItsSeedsAndSurvivesDamageToThem) {
    const std::vector<std::string> seeds = GetParam().seeds();
    ASSERT_FALSE(seeds.empty());
    for (const std::string& seed : seeds) EXPECT_NO_THROW(GetParam().run(seed)) << seed;

    std::mt19937 random(1);
    int refusals = 0;
    for (std::size_t trial = 0; trial < 100; ++trial) {
        std::string input = seeds[trial % seeds.size()];
        // Some formats are mostly padding, so half of the damage goes to the front.
        for (const std::size_t span : {input.size(), std::min<std::size_t>(input.size(), 100)}) {
            input[random() % span] = static_cast<char>(random());
        }
        input.resize(trial % 10 == 0 ? random() % input.size() : input.size());
        try {
            GetParam().run(input);
        } catch (const Error&) {
            ++refusals;
        }
    }
    EXPECT_GT(refusals, 0);
}

INSTANTIATE_TEST_SUITE_P(Every, FuzzTarget, testing::ValuesIn(allTargets()),
                         [](const testing::TestParamInfo<Target>& each) { return each.param.name; });

}  // namespace
}  // namespace layoutscope::fuzz
