#pragma once

#include "core/io/reader.h"

namespace layoutscope {

/// Adds the tensors of one zip archive that torch.save or torch.jit.save wrote.
void listTorchArchive(const SourceFile& file, Listing& listing);

/// Whether the bytes start like the .metadata of torch.distributed.checkpoint.
[[nodiscard]] bool isTorchDistributedIndex(std::string_view bytes);

}  // namespace layoutscope
