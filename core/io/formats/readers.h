#pragma once

#include "core/io/reader.h"

// The registry of file formats. Each reader is defined in the file of its name.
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
extern const Reader kTfliteReader;
extern const Reader kTvmReader;

/// The first that is certain wins. So a dump's name comes before the .npy inside it, safetensors before pickle (its
/// length can start like one), the zips that say what they are before .npz, and a text extension after any content.
inline constexpr auto kReaders =
    std::to_array<const Reader*>({&kMindSporeDumpReader, &kNpyReader,      &kSafetensorsReader,
                                  &kShardIndexReader,    &kPyTorchReader,  &kKerasReader,
                                  &kNpzReader,           &kGgufReader,     &kTfliteReader,
                                  &kHdf5Reader,          &kTvmReader,      &kMxNetReader,
                                  &kMegEngineDumpReader, &kCannDumpReader, &kPickleReader,
                                  &kOnnxReader,          &kCaffe2Reader,   &kMindSporeCheckpointReader,
                                  &kTextReader,          &kRawReader});

}  // namespace layoutscope
