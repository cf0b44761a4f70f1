#pragma once

#include "core/io/reader.h"

// The registry of file formats. Each reader is defined in the file of its name, or of its family.
namespace layoutscope {

extern const Reader kBinaryWordsReader;
extern const Reader kCaffe2Reader;
extern const Reader kCannDumpReader;
extern const Reader kGgufReader;
extern const Reader kHdf5Reader;
extern const Reader kHexDumpReader;
extern const Reader kHexWordsReader;
extern const Reader kI420Reader;
extern const Reader kJpegReader;
extern const Reader kKerasReader;
extern const Reader kMegEngineDumpReader;
extern const Reader kMindSporeCheckpointReader;
extern const Reader kMindSporeDumpReader;
extern const Reader kMxNetReader;
extern const Reader kNcnnReader;
extern const Reader kNpyReader;
extern const Reader kNpzReader;
extern const Reader kNv12Reader;
extern const Reader kNv21Reader;
extern const Reader kOnnxReader;
extern const Reader kOpenVinoReader;
extern const Reader kPickleReader;
extern const Reader kPngReader;
extern const Reader kPolygraphyReader;
extern const Reader kPyTorchReader;
extern const Reader kRawReader;
extern const Reader kSafetensorsReader;
extern const Reader kShardIndexReader;
extern const Reader kTextReader;
extern const Reader kTfliteReader;
extern const Reader kTvmReader;
extern const Reader kYuyvReader;

/// The first that is certain wins. So a dump's name comes before the .npy inside it, safetensors before pickle (its
/// length can start like one), the zips that say what they are before .npz, a frame's extension before the short
/// marks that its pixels could imitate, and a text extension after any content.
inline constexpr auto kReaders =
    std::to_array<const Reader*>({&kMindSporeDumpReader, &kNpyReader,         &kPngReader,
                                  &kJpegReader,          &kNv12Reader,        &kNv21Reader,
                                  &kI420Reader,          &kYuyvReader,        &kSafetensorsReader,
                                  &kShardIndexReader,    &kPyTorchReader,     &kKerasReader,
                                  &kNpzReader,           &kGgufReader,        &kTfliteReader,
                                  &kHdf5Reader,          &kTvmReader,         &kMxNetReader,
                                  &kMegEngineDumpReader, &kCannDumpReader,    &kPickleReader,
                                  &kPolygraphyReader,    &kOpenVinoReader,    &kNcnnReader,
                                  &kOnnxReader,          &kCaffe2Reader,      &kMindSporeCheckpointReader,
                                  &kHexDumpReader,       &kBinaryWordsReader, &kHexWordsReader,
                                  &kTextReader,          &kRawReader});

}  // namespace layoutscope
