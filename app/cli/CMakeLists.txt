find_package(nlohmann_json REQUIRED)

add_executable(layoutscope-cli
    main.cpp command.cpp console.cpp backends.cpp convert.cpp dtypes.cpp info.cpp layouts.cpp map.cpp)
target_sources(layoutscope-cli PRIVATE compare.cpp explain.cpp guess.cpp probe.cpp)
target_link_libraries(layoutscope-cli PRIVATE layoutscope::flags nlohmann_json::nlohmann_json)
target_compile_definitions(layoutscope-cli PRIVATE LAYOUTSCOPE_VERSION="${PROJECT_VERSION}")
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_sources(layoutscope-cli PRIVATE audit.cpp)
