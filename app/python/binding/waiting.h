#pragma once

#include <functional>
#include <stop_token>

namespace layoutscope::python {

using Work = std::function<void(const std::stop_token&)>;

/// Runs the work here, with subnormals and rounding as IEEE 754 has them, whatever the process has set. Any failure
/// but a lack of memory becomes an Error.
void runHere(const Work& work, const std::stop_token& stop = {});

/// The same on a thread of its own, while this one lets Python handle its signals. If a handler raises, as on Ctrl-C,
/// the work is stopped and that exception is thrown. @pre The GIL is released.
void runInterruptibly(const Work& work);

}  // namespace layoutscope::python
