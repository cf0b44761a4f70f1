#pragma once

#include <stdexcept>

namespace layoutscope {

/// Bad input or a failed resource. The message is for the user: it names what was found and what was expected.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Its message names its own file or folder, which need not be the one that the caller was working on.
class LocatedError : public Error {
public:
    using Error::Error;
};

/// There is no room for a temporary file. That says nothing of the input, so it must not become a verdict on it.
class LackOfRoom : public LocatedError {
public:
    using LocatedError::LocatedError;
};

/// Work was abandoned because its stop token asked for that. Not an Error: there is nothing to report.
class Cancelled : public std::runtime_error {
public:
    Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace layoutscope
