#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/layout/field_error.h"

namespace layoutscope {

/// Why the panes do not show what was asked for.
struct Problem {
    std::string message;
    std::optional<Field> field;     ///< The one to change, if any would help.
    std::optional<TextSpan> where;  ///< In the field's text.
    std::string suggestion;         ///< Text for the field that would fit.
    std::string remedyLabel;        ///< For a button that calls `remedy`, where no box would help.
    std::function<void()> remedy;
    bool ofReference = false;  ///< The field is the reference's.
    bool ofThreads = false;    ///< The field is To, and stands for the layout of the threads.
};

/// The reference's description is at fault, and not the other's.
class ReferenceFieldError : public FieldError {
public:
    explicit ReferenceFieldError(const FieldError& cause) : FieldError(cause) {}
};

class ThreadsError : public FieldError {
public:
    explicit ThreadsError(const FieldError& cause) : FieldError(cause) {}
};

/// Returns `work()`, which reads the layout of the threads.
template <typename Work>
auto blamingThreads(const Work& work) {
    try {
        return blaming(Field::To, work);
    } catch (const FieldError& error) {
        throw ThreadsError(error);
    }
}

/// Returns `work()`, which reads the reference's description.
template <typename Work>
auto blamingReference(const Work& work) {
    try {
        return work();
    } catch (const FieldError& error) {
        throw ReferenceFieldError(error);
    }
}

}  // namespace layoutscope
