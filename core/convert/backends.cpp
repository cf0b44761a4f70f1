#include "core/convert/converter.h"
#include "core/convert/reference.h"

namespace layoutscope {

const Backends& allBackends() {
    static const Backends backends = {makeReferenceBackend()};
    return backends;
}

}  // namespace layoutscope
