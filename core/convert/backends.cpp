#include "core/convert/converter.h"
#include "core/convert/cpu/cpu_backend.h"
#include "core/convert/cuda/cuda_backend.h"
#include "core/convert/cudnn/cudnn_backend.h"
#include "core/convert/reference.h"

namespace layoutscope {

const Backends& allBackends() {
    static const Backends backends = {makeCudaBackend(), makeCpuBackend(), makeCudnnBackend(), makeReferenceBackend()};
    return backends;
}

}  // namespace layoutscope
