#pragma once

// Text from CuTe, Triton or XLA says more than a layout. These let the other settings follow it.

#include "core/session/shown.h"

namespace layoutscope {

/// The example that has no data, with the shape and the dtype of its layouts' texts where none is typed. Throws a
/// FieldError.
[[nodiscard]] Input readAnyShape(const TensorEntry& entry, const Settings& settings);

/// `next` after an edit of `last`, whose tensor has `shape`. A layout's new text wins over a shape or a dtype that was
/// typed before it, and an example that it cannot be for gives way to the one that has no data.
[[nodiscard]] Settings followingLayouts(Settings next, const Settings& last, const Shape& shape);

/// Whether it is text from CuTe or Triton that says nothing of memory.
[[nodiscard]] bool holdsOnlyThreads(const std::string& text);

/// Puts text where it belongs: as the target's layout, as the threads', or as both if it is a dump that has both.
/// With no file, a layout that cannot be written becomes the input's, and threads that were for another tile go. Empty
/// if it is no text from CuTe, Triton or XLA.
[[nodiscard]] std::optional<Settings> withPastedLayout(Settings settings, const std::string& text);

/// The settings that are shown with another text for Field::From or Field::To. The result's dtype and a bare
/// shape stay, even if only the old text held them.
[[nodiscard]] Settings withLayoutText(const Shown& shown, Field field, const std::string& text);

/// Where a swizzle that is shown could also act on bytes, the settings for that reading.
[[nodiscard]] std::optional<Settings> withOtherReading(const Shown& shown);

}  // namespace layoutscope
