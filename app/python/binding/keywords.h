#pragma once

// A keyword is a flag with underscores for its dashes: ref_dtype is --ref-dtype. Python reserves `from`, so that one is
// from_. Positional arguments keep their capitals.

#include <nanobind/nanobind.h>

#include <string>

#include "app/flags/flags.h"

namespace layoutscope::python {

/// Empty for --json, which has no meaning here.
[[nodiscard]] std::string keywordOf(const Flag& flag);

/// A str as UTF-8, or bytes as they are.
[[nodiscard]] std::string textOf(nanobind::handle text);

/// Each value is a bool, text, or a list of texts. Raises a TypeError for an unknown keyword or the wrong kind of
/// value.
void setFlags(const Flags& flags, const nanobind::dict& keywords);

}  // namespace layoutscope::python
