// Takes the place of runtime_library.cpp in a build without cuDNN's headers.

#include "core/convert/cudnn/library.h"

namespace layoutscope::gpu {

std::shared_ptr<CudnnLibrary> makeRuntimeCudnn(const std::string& /*fileName*/,
                                               const std::string& /*kernelsFileName*/) {
    return nullptr;
}

}  // namespace layoutscope::gpu
