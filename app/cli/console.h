#pragma once

// All output goes through here or printJson(), so that text from a file cannot act on the terminal.

#include <string>
#include <string_view>
#include <vector>

namespace layoutscope::cli {

using Row = std::vector<std::string>;

void printLine(std::string_view text);
/// Lines the columns up, and leaves out those that have nothing under their heading.
void printTable(const Row& headings, const std::vector<Row>& rows);
/// To stderr.
void printNote(std::string_view text);
void printNotes(const std::vector<std::string>& notes);

}  // namespace layoutscope::cli
