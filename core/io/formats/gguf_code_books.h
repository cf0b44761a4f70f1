#pragma once

// The code books of ggml's IQ1, IQ2 and IQ3 types. Each entry holds the levels of several neighbouring values.

#include <array>
#include <cstdint>

namespace layoutscope::ggml {

template <std::size_t Entries, std::size_t EntryValues>
using CodeBook = std::array<std::array<std::int8_t, EntryValues>, Entries>;

/// Of IQ1_S and IQ1_M. The others hold magnitudes only.
extern const CodeBook<2048, 8> kIq1Book;
extern const CodeBook<256, 8> kIq2XxsBook;
extern const CodeBook<512, 8> kIq2XsBook;
extern const CodeBook<1024, 8> kIq2SBook;
extern const CodeBook<256, 4> kIq3XxsBook;
extern const CodeBook<512, 4> kIq3SBook;

}  // namespace layoutscope::ggml
