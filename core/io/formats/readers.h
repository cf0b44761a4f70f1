#pragma once

#include "core/io/reader.h"

// Each is defined in the file of its name, and registered in core/io/open.cpp.
namespace layoutscope {

extern const Reader kCaffe2Reader;
extern const Reader kCannDumpReader;
extern const Reader kGgufReader;
extern const Reader kHdf5Reader;
extern const Reader kKerasReader;
extern const Reader kMegEngineDumpReader;
extern const Reader kMindSporeCheckpointReader;
extern const Reader kMindSporeDumpReader;
extern const Reader kMxNetReader;
extern const Reader kNpyReader;
extern const Reader kNpzReader;
extern const Reader kOnnxReader;
extern const Reader kPickleReader;
extern const Reader kPyTorchReader;
extern const Reader kRawReader;
extern const Reader kSafetensorsReader;
extern const Reader kShardIndexReader;
extern const Reader kTextReader;
extern const Reader kTvmReader;

}  // namespace layoutscope
