#pragma once

// The two ways that numbers stand in text: in rows, and in nested brackets.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

// These come with text that is copied from a web page or a chat.
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
inline constexpr std::string_view kCodeFence = "```";

/// A mistake at one place in the text.
struct TextFault {
    TextFault(const char* place, std::string cause) : where(place), message(std::move(cause)) {}
    TextFault(std::string_view part, std::string cause) : where(part.data()), message(std::move(cause)) {}

    const char* where;
    std::string message;
};

struct TextScan {
    Shape shape;
    std::optional<DType> dtype;  ///< If the text names one.
    std::vector<std::string> notes;
    std::vector<std::string> notesIfCsv;  ///< Doubts that are worth a note only for a file named .csv.
};

/// Takes each value in row-major order. `where` points into the text; `word` may have been respelt.
using WordSink = std::function<void(std::string_view word, const char* where)>;

/// Throws the fault as an Error that names its line of `text`.
[[noreturn]] void failAtLine(std::string_view text, const TextFault& fault);

/// Takes the first run of anything but white space off `text`. Empty at its end.
std::string_view takeWord(std::string_view& text);

[[nodiscard]] std::string_view withoutByteOrderMark(std::string_view text);

/// A decimal number, nan, inf, True or False.
[[nodiscard]] std::optional<double> numberIn(std::string_view word);

enum class TextKind { Binary, Prose, Numbers };

/// Judges by the start of a file: whether it is text, and then whether most of its words are numbers.
[[nodiscard]] TextKind kindOfText(std::string_view bytes);

/// Takes the first line off `text`, whichever way lines end, and returns it without its `#` comment.
[[nodiscard]] std::string_view takeLine(std::string_view& text);

/// Whether all of a line's fields are numbers, whatever separates them.
[[nodiscard]] bool isRowOfNumbers(std::string_view line);

/// Rows of fields, after any lines of titles. Throws a TextFault.
[[nodiscard]] TextScan scanRows(std::string_view text, const WordSink& sink);

/// Where a printed array starts in a line, as at `tensor([[1., 2.` or `[1 2`; npos if none does.
[[nodiscard]] std::size_t findPrintedArray(std::string_view line);

/// What NumPy, PyTorch, TensorFlow, MindSpore, OpenCV or Python prints. Throws a TextFault.
[[nodiscard]] TextScan scanBrackets(std::string_view text, const WordSink& sink);

}  // namespace layoutscope
