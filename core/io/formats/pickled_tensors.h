#pragma once

#include <functional>
#include <optional>

#include "core/io/formats/unpickler.h"
#include "core/io/reader.h"

namespace layoutscope {

/// Makes the entry, without a name, for a call that builds a tensor. Empty for any other call.
using TensorRecogniser = std::function<std::optional<TensorEntry>(const PickleValue& call)>;

/// Walks dicts, lists, tuples and TorchScript modules, and names each tensor by its keys and indices joined with dots.
/// It knows NumPy arrays and MegEngine tensors, and asks `recognise` about other calls. `owner` holds the pickle's
/// bytes.
void listPickledTensors(const Pickle& pickle, const SharedStorage& owner, const TensorRecogniser& recognise,
                        Listing& listing);

}  // namespace layoutscope
