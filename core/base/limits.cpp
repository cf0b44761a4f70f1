#include "core/base/limits.h"

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {

void checkHeaderSize(std::uint64_t sizeBytes) {
    if (sizeBytes > kMaxHeaderBytes) fail("its header is larger than the limit of 100 MB");
}

void checkTensorCount(std::uint64_t count) {
    if (count > kMaxTensors) fail("it has more tensors than the limit of {}", withThousands(kMaxTensors));
}

void checkNesting(std::size_t depth) {
    if (depth > kMaxNesting) fail("it is nested deeper than the limit of {} levels", kMaxNesting);
}

}  // namespace layoutscope
