cmake_minimum_required(VERSION 3.25)
project(layoutscope VERSION 0.1.0 DESCRIPTION "Converts and shows tensor memory layouts" LANGUAGES C CXX)

option(LAYOUTSCOPE_WINDOW "Build the window (needs Qt 6 and QCustomPlot)" ON)
option(LAYOUTSCOPE_TESTS "Build the tests and the benchmark" ON)
option(LAYOUTSCOPE_CUDA "Build the GPU backends if the CUDA toolkit is found" ON)
option(LAYOUTSCOPE_REQUIRE_CUDA "Fail unless both GPU backends can be built" OFF)
set(LAYOUTSCOPE_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(core)
add_subdirectory(app)
if(LAYOUTSCOPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
