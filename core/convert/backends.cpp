#include "core/convert/converter.h"
#include "core/convert/cpu/cpu_backend.h"
#include "core/convert/reference.h"

namespace layoutscope {

const Backends& allBackends() {
    static const Backends backends = {makeCpuBackend(), makeReferenceBackend()};
    return backends;
}

}  // namespace layoutscope
