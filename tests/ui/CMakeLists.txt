find_package(Qt6 6.4 REQUIRED COMPONENTS Test)

add_layoutscope_test(window_tests OWN_MAIN
    SOURCES audit_window_test.cpp fields_test.cpp files_test.cpp habits_test.cpp jobs_test.cpp panes_test.cpp program_test.cpp teaching_test.cpp
        window_fixture.cpp workbench_test.cpp
    LIBRARIES layoutscope::ui Qt6::Test layoutscope_test_support)
target_compile_definitions(window_tests PRIVATE LAYOUTSCOPE_PROGRAM="$<TARGET_FILE:layoutscope>")
add_dependencies(window_tests layoutscope)
target_sources(window_tests PRIVATE explain_test.cpp)
