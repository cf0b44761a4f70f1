# Debian's NumPy is for Debian's Python, which need not be the first on the PATH.
find_program(LAYOUTSCOPE_TEST_PYTHON python3 HINTS /usr/bin DOC "The Python that runs generated code in the tests")

add_layoutscope_test(code_tests SOURCES code_test.cpp undo_code_test.cpp LIBRARIES layoutscope_test_support)
target_compile_definitions(code_tests PRIVATE
    LAYOUTSCOPE_CLI="$<TARGET_FILE:layoutscope-cli>"
    LAYOUTSCOPE_C_COMPILER="${CMAKE_C_COMPILER}"
    LAYOUTSCOPE_PYTHON="${LAYOUTSCOPE_TEST_PYTHON}")
add_dependencies(code_tests layoutscope-cli)
