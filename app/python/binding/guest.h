#pragma once

#include <filesystem>

namespace layoutscope::python {

/// From now on the core takes over no signal that is sent to end the process, and has `program`, which is
/// layoutscope-cli, read HDF5 files. So it never forks, and libhdf5 is not even loaded.
void becomeGuest(const std::filesystem::path& program);

}  // namespace layoutscope::python
