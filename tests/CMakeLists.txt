find_package(GTest REQUIRED)
include(GoogleTest)

# add_layoutscope_test(NAME SOURCES ... [LIBRARIES ...] [OWN_MAIN]) builds one GoogleTest program and registers its tests.
function(add_layoutscope_test name)
    cmake_parse_arguments(ARG "OWN_MAIN" "" "SOURCES;LIBRARIES" ${ARGN})
    add_executable(${name} ${ARG_SOURCES})
    target_link_libraries(${name} PRIVATE layoutscope::core GTest::gtest ${ARG_LIBRARIES})
    if(NOT ARG_OWN_MAIN)
        target_link_libraries(${name} PRIVATE GTest::gtest_main)
    endif()
    # Tests are compiled more often than they need to be fast.
    target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endfunction()

add_subdirectory(support)
add_subdirectory(bench)
add_subdirectory(core/convert)
add_subdirectory(core/gpu)
