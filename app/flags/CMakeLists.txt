find_package(CLI11 REQUIRED GLOBAL)

add_library(layoutscope_flags STATIC completion.cpp flags.cpp man_page.cpp parser.cpp self_description.cpp terminal_text.cpp)
add_library(layoutscope::flags ALIAS layoutscope_flags)
target_link_libraries(layoutscope_flags PUBLIC layoutscope::core CLI11::CLI11)
set_source_files_properties(self_description.cpp PROPERTIES COMPILE_DEFINITIONS LAYOUTSCOPE_VERSION="${PROJECT_VERSION}")
# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(completion.cpp man_page.cpp parser.cpp self_description.cpp PROPERTIES COMPILE_OPTIONS -O0)
