#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/sample_files.h"

namespace layoutscope {

/// Runs the built program through a shell, in a folder of its own.
class CliTest : public testing::Test {
protected:
    struct Outcome {
        int code = 0;
        std::string out;
        std::string err;
    };

    /// In `script`, the program is `cli`, or "$CLI".
    [[nodiscard]] Outcome shell(const std::string& script) const {
        m_logs.write("script", "cd '" + folder.path().string() + "'; export LAYOUTSCOPE_LAYOUTS=layouts.json\n" +
                                   "CLI='" LAYOUTSCOPE_CLI "'; cli() { \"$CLI\" \"$@\"; }\n" + script);
        // NOLINTNEXTLINE(bugprone-command-processor): a shell is what these tests need.
        const int status = std::system(("cd '" + m_logs.path().string() + "' && bash script >out 2>err").c_str());
        return {WEXITSTATUS(status), m_logs.read("out"), m_logs.read("err")};
    }

    [[nodiscard]] Outcome cli(const std::string& arguments) const { return shell("cli " + arguments); }

    nlohmann::json json(const std::string& arguments, int expectedCode = 0) const {
        const Outcome outcome = cli(arguments + " --json");
        EXPECT_EQ(outcome.code, expectedCode) << outcome.err;
        return nlohmann::json::parse(outcome.out);
    }

    /// The message of a run that must end in trouble, with nothing on stdout.
    [[nodiscard]] std::string trouble(const std::string& arguments) const {
        const Outcome outcome = cli(arguments);
        EXPECT_EQ(outcome.code, 2) << arguments;
        EXPECT_EQ(outcome.out, "");
        return outcome.err;
    }

    ScratchFolder folder;

private:
    ScratchFolder m_logs;
};

}  // namespace layoutscope
