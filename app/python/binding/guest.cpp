#include "app/python/binding/guest.h"

#include "app/cli/command.h"
#include "core/io/formats/hdf5_library.h"
#include "core/io/output_file.h"

namespace layoutscope {
namespace {

std::filesystem::path childProgram;

}  // namespace

void python::becomeGuest(const std::filesystem::path& program) {
    childProgram = program;
    leaveSignalsAlone();
}

// Takes the place of the core's, whose whole file the linker then leaves out.
std::optional<std::string> askHdf5Child(const ChildRequest& request) {
    return runInChildProgram(childProgram, cli::kHdf5ChildFlag, request);
}

}  // namespace layoutscope
