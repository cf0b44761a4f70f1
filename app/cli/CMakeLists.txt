find_package(nlohmann_json REQUIRED)

add_executable(layoutscope-cli main.cpp)
compile_together(layoutscope-cli cli command.cpp console.cpp
    audit.cpp backends.cpp compare.cpp convert.cpp dtypes.cpp explain.cpp guess.cpp info.cpp layouts.cpp map.cpp
    map_threads.cpp probe.cpp)
target_link_libraries(layoutscope-cli PRIVATE layoutscope::flags nlohmann_json::nlohmann_json)
# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
