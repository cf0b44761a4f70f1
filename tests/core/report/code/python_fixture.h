#pragma once

#include "tests/app/cli_fixture.h"

namespace layoutscope {

/// Runs the Python that LAYOUTSCOPE_PYTHON names, in the environment or else in the build.
class PythonTest : public CliTest {
protected:
    [[nodiscard]] Outcome python(const std::string& arguments) const {
        return shell("\"${LAYOUTSCOPE_PYTHON:-" LAYOUTSCOPE_PYTHON "}\" -W ignore " + arguments);
    }
    [[nodiscard]] bool pythonHas(const std::string& module) const {
        return python("-c 'import numpy, " + module + "'").code == 0;
    }
};

}  // namespace layoutscope
