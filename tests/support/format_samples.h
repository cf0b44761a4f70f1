#pragma once

// A small file of each binary format, laid out by hand from the format's own description. Tests hold the readers to
// their values, and the fuzzers start from them.

#include <string>
#include <utility>
#include <vector>

#include "tests/support/sample_files.h"

namespace layoutscope::samples {

[[nodiscard]] std::string floats(const std::vector<float>& values);

// Pieces of a protobuf message.

[[nodiscard]] std::string varint(std::uint64_t value);
/// A field that holds an integer.
[[nodiscard]] std::string number(int field, std::int64_t value);
/// A field that holds bytes or a message.
[[nodiscard]] std::string nested(int field, const std::string& bytes);

// Pieces of a pickle.

[[nodiscard]] std::string text(const std::string& value);
[[nodiscard]] std::string integer(std::int64_t value);
[[nodiscard]] std::string tuple(const Shape& values);
[[nodiscard]] std::string call(const std::string& module, const std::string& name, const std::string& arguments);
[[nodiscard]] std::string pickle(const std::string& root);
/// A view of the six floats in storage "0".
[[nodiscard]] std::string torchTensor(int offset, const Shape& shape, const Shape& strides);
/// The int16 values 1 to 4 in Fortran order.
[[nodiscard]] std::string numPyArray(const Shape& shape = {2, 2});

/// Names and their bytes.
using Members = std::vector<std::pair<std::string, std::string>>;
[[nodiscard]] std::string zipped(const Members& members, bool deflated = false);

[[nodiscard]] std::string stateDict();
/// Around a pickle, with 0 to 5 in storage "0".
[[nodiscard]] std::string torchFile(const std::string& pickled, bool deflated = false);
[[nodiscard]] std::string legacyTorchFile();
[[nodiscard]] std::string megEngineDump();
/// It looks for external data in "data" and "../data".
[[nodiscard]] std::string onnxModel();
[[nodiscard]] std::string caffe2List();
[[nodiscard]] std::string caffe2InitNet();
[[nodiscard]] std::string tvmFile();
[[nodiscard]] std::string mxNetFile();
[[nodiscard]] std::string hdf5File();
[[nodiscard]] std::string kerasFile();
[[nodiscard]] std::string cannFile();
/// Some of the three int8 values of "w".
[[nodiscard]] std::string checkpointPiece(const std::string& data);

/// An instance of a class, made by __new__ and then given `state`.
[[nodiscard]] std::string object(const std::string& module, const std::string& name, const std::string& state);
/// A dict with text keys.
[[nodiscard]] std::string dict(const Members& items);

struct Shard {
    Index start;
    Shape shape;
    std::string file;
    std::size_t offsetBytes = 0;
    std::size_t sizeBytes = 0;
};

/// The .metadata of a torch.distributed checkpoint with one float32 tensor, "w".
[[nodiscard]] std::string distributedIndex(const Shape& shape, const std::vector<Shard>& shards);
/// A safetensors file with the float32 shard of "w" that starts at `start`.
[[nodiscard]] std::string safetensorsShard(const Index& start, const Shape& shape, const std::vector<float>& values);
/// A DTensor whose local tensor is [2, 3].
[[nodiscard]] std::string dTensor(const Shape& whole, const std::string& placement);
/// A module with the tensors "fc.weight" and "list.0", and one constant.
[[nodiscard]] std::string torchScriptFile();
/// A big-endian GGUF file of BF16 vectors, named "0", "1" and so on.
[[nodiscard]] std::string bigEndianGguf(const std::vector<std::string>& vectors);
/// Two functions, each with a constant "c", and 2-bit initializers.
[[nodiscard]] std::string onnxModelWithFunctions();

}  // namespace layoutscope::samples
