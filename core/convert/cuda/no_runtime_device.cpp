// Takes the place of runtime_device.cpp in a build without the CUDA toolkit.

#include "core/convert/cuda/device.h"

namespace layoutscope::gpu {

std::shared_ptr<Device> makeRuntimeDevice(int /*ordinal*/) {
    return nullptr;
}

}  // namespace layoutscope::gpu
