find_package(Python REQUIRED COMPONENTS Interpreter)

# One test for each file. pytest's 5 means that the whole file was skipped, as without PyTorch.
file(GLOB tests CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS tests)
    string(REGEX REPLACE "^.*/test_(.*)\\.py$" "Python.\\1" name ${file})
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1
        --modify PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${Python_EXECUTABLE} -m pytest ${file})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5 TIMEOUT 600 LABELS python)
endforeach()
