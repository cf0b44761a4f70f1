find_package(nlohmann_json REQUIRED)

add_layoutscope_test(cli_tests SOURCES cli_test.cpp diagnosis_cli_test.cpp LIBRARIES layoutscope_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(cli_tests PRIVATE LAYOUTSCOPE_CLI="$<TARGET_FILE:layoutscope-cli>")
add_dependencies(cli_tests layoutscope-cli)
