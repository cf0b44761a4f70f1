find_package(Qt6 6.4 REQUIRED COMPONENTS Test)

add_layoutscope_test(window_tests OWN_MAIN
    SOURCES window_fixture.cpp
    LIBRARIES layoutscope::ui Qt6::Test layoutscope_format_samples)
compile_together(window_tests window_test fields_test.cpp files_test.cpp
    habits_test.cpp jobs_test.cpp panes_test.cpp program_test.cpp teaching_test.cpp workbench_test.cpp writing_test.cpp)
compile_together(window_tests window_comparing_test compare_checkpoints_test.cpp compare_runs_test.cpp compare_tensors_test.cpp)
compile_together(window_tests window_content_test figure_test.cpp lessons_test.cpp quantised_test.cpp
    stored_settings_test.cpp threads_test.cpp)
target_compile_definitions(window_tests PRIVATE LAYOUTSCOPE_PROGRAM="$<TARGET_FILE:layoutscope>")
add_dependencies(window_tests layoutscope)
