#pragma once

#include <stdexcept>

namespace layoutscope {

/// Bad input or a failed resource. The message is for the user: it names what was found and what was expected.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Work was abandoned because its stop token asked for that. Not an Error: there is nothing to report.
class Cancelled : public std::runtime_error {
public:
    Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace layoutscope
