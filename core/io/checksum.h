#pragma once

#include <cstdint>
#include <string>

#include "core/io/bytes.h"

namespace layoutscope {

/// The same bytes, whose verifyChecksum() throws `complaint`, as a LocatedError, unless they have this CRC-32. They
/// are read once, on all cores, however many threads and slices ask.
[[nodiscard]] SharedStorage withChecksum(SharedStorage bytes, std::uint32_t crc, std::string complaint);

/// `copy`, which was decoded from a part of `source`, and so is only as sound as the checksum of `source`.
[[nodiscard]] SharedStorage decodedFrom(SharedStorage source, SharedStorage copy);

}  // namespace layoutscope
