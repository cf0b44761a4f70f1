#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "core/base/text.h"
#include "tests/support/explain_trial.h"

namespace layoutscope {
namespace {

std::int64_t fromEnvironment(const char* name, std::int64_t otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : parseInteger(text).value_or(otherwise);
}

// EXPLAIN_TRIALS and EXPLAIN_FIRST_SEED give a longer run, or one seed.
TEST(ExplainTrials, NearlyAllAreRecoveredAndNoneIsWrong) {
    const std::int64_t first = fromEnvironment("EXPLAIN_FIRST_SEED", 0);
    const std::int64_t trials = fromEnvironment("EXPLAIN_TRIALS", 60);
    std::int64_t recovered = 0;
    std::int64_t unrelated = 0;
    for (std::int64_t seed = first; seed < first + trials; ++seed) {
        const ExplainTrial trial = makeExplainTrial(seed);
        const Explanation explanation = explain(trial.reference, trial.suspect);
        const TrialOutcome outcome = judgeTrial(trial, explanation);
        const std::string account =
            fmt::format("seed {}: {}\n    {}: {}", seed, trial.story, nameOf(explanation.verdict), explanation.summary);
        EXPECT_NE(outcome, TrialOutcome::Wrong) << account;
        if (outcome == TrialOutcome::Missed) fmt::print("missed {}\n", account);
        recovered += outcome == TrialOutcome::Recovered && trial.related ? 1 : 0;
        unrelated += trial.related ? 0 : 1;
    }
    fmt::print("{} of {} related pairs recovered; {} pairs were unrelated\n", recovered, trials - unrelated, unrelated);
    EXPECT_GE(recovered * 100, (trials - unrelated) * 95);
}

}  // namespace
}  // namespace layoutscope
