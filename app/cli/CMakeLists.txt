find_package(nlohmann_json REQUIRED GLOBAL)

# The Python package runs them too.
add_library(layoutscope_commands STATIC)
compile_together(layoutscope_commands cli caller.cpp command.cpp console.cpp
    audit.cpp backends.cpp compare.cpp convert.cpp dtypes.cpp explain.cpp guess.cpp info.cpp layouts.cpp map.cpp
    map_threads.cpp probe.cpp trace.cpp)
target_link_libraries(layoutscope_commands PUBLIC layoutscope::flags nlohmann_json::nlohmann_json)

add_executable(layoutscope-cli main.cpp)
target_link_libraries(layoutscope-cli PRIVATE layoutscope_commands)
set_target_properties(layoutscope-cli PROPERTIES STATIC_HDF5 ON)
target_link_options(layoutscope-cli PRIVATE LINKER:--as-needed)
# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
