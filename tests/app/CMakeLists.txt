find_package(nlohmann_json REQUIRED)

add_layoutscope_test(cli_tests LIBRARIES layoutscope_format_samples nlohmann_json::nlohmann_json)
compile_together(cli_tests cli_tests cli_test.cpp diagnosis_cli_test.cpp limits_test.cpp output_safety_test.cpp)
target_sources(cli_tests PRIVATE kernels_cli_test.cpp)
compile_together(cli_tests release_tests json_keys_test.cpp stored_files_test.cpp)
target_compile_definitions(cli_tests PRIVATE LAYOUTSCOPE_CLI="$<TARGET_FILE:layoutscope-cli>")
add_dependencies(cli_tests layoutscope-cli)

set(install_cases Files Example Headers Interface Internals Manual Completion)
if(LAYOUTSCOPE_WINDOW)
    list(APPEND install_cases Desktop)
endif()
foreach(case IN LISTS install_cases)
    add_test(NAME Installed.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${case})
    set_tests_properties(Installed.${case} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 RESOURCE_LOCK install_manifests)
    set_property(TEST Installed.${case} PROPERTY ENVIRONMENT
        CMAKE=${CMAKE_COMMAND} CMAKE_GENERATOR=${CMAKE_GENERATOR} CXX=${CMAKE_CXX_COMPILER} BUILD=${PROJECT_BINARY_DIR}
        SANITIZE=${LAYOUTSCOPE_SANITIZE} WINDOW=$<BOOL:${LAYOUTSCOPE_WINDOW}>)
endforeach()
