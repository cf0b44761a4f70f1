# Looks for the CUDA toolkit and for cuDNN's headers. Sets LAYOUTSCOPE_HAS_CUDA and LAYOUTSCOPE_HAS_CUDNN.

set(LAYOUTSCOPE_HAS_CUDA OFF)
set(LAYOUTSCOPE_HAS_CUDNN OFF)

if(LAYOUTSCOPE_CUDA)
    find_package(CUDAToolkit 12.0 QUIET)
endif()
if(LAYOUTSCOPE_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "The CUDA compiler")
    # Code for x.0 runs on every x.y. Any other card after 9.0 compiles that one's PTX on first use.
    set(generations 75-real 80-real 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
        list(APPEND generations 100-real 120-real)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${generations} CACHE STRING "GPU generations to compile for")
    enable_language(CUDA)
    # CMake learnt this flag in 3.25.2, and Debian 12 has 3.25.1.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_EXTENSIONS OFF)
    set(LAYOUTSCOPE_HAS_CUDA ON)

    # The static runtime loads the driver itself, so one program runs with or without one.
    add_library(layoutscope_cudart INTERFACE)
    target_link_libraries(layoutscope_cudart INTERFACE CUDA::cudart_static)

    # This header came with cuDNN 9. An older cuDNN counts as none.
    find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    if(CUDNN_INCLUDE_DIR)
        set(LAYOUTSCOPE_HAS_CUDNN ON)
        target_include_directories(layoutscope_cudart SYSTEM INTERFACE ${CUDNN_INCLUDE_DIR})
    endif()
endif()

message(STATUS "GPU backends: cuda ${LAYOUTSCOPE_HAS_CUDA}, cudnn ${LAYOUTSCOPE_HAS_CUDNN}")
if(LAYOUTSCOPE_REQUIRE_CUDA AND NOT (LAYOUTSCOPE_HAS_CUDA AND LAYOUTSCOPE_HAS_CUDNN))
    message(FATAL_ERROR "LAYOUTSCOPE_REQUIRE_CUDA needs LAYOUTSCOPE_CUDA=ON, the CUDA toolkit 12.0 or later, and cuDNN 9")
endif()
