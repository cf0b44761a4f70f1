compile_together(layoutscope_core cuda
    card_bytes.cpp cast_choice.cpp cuda_backend.cpp device.cpp nest_geometry.cpp packed_source.cpp program.cpp
    resident_source.cpp shared_layout.cpp staging.cpp tile_shape.cpp tile_tables.cpp transfers.cpp)

if(NOT LAYOUTSCOPE_HAS_CUDA)
    target_sources(layoutscope_core PRIVATE no_runtime_device.cpp)
    return()
endif()

add_library(layoutscope_kernels OBJECT kernels.cu)
target_include_directories(layoutscope_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(layoutscope_kernels PRIVATE LAYOUTSCOPE_CUDA_HEADERS)
# A spill, or a register array that fell into local memory, is a warning, and so fails the strict build.
target_compile_options(layoutscope_kernels PRIVATE -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)

# The only host code that sees the toolkit's headers.
add_library(layoutscope_gpu_runtime OBJECT runtime_device.cpp)
target_include_directories(layoutscope_gpu_runtime PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(layoutscope_gpu_runtime PRIVATE layoutscope_cudart fmt::fmt)
# The generations that have machine code. `native` and `all` leave the list empty.
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+)[af]?(-real)?$" "\\1" OUTPUT_VARIABLE machine_code)
list(FILTER machine_code INCLUDE REGEX "^[0-9]+$")
list(JOIN machine_code "," machine_code)
target_compile_definitions(layoutscope_gpu_runtime PRIVATE "LAYOUTSCOPE_MACHINE_CODE=${machine_code}")

target_sources(layoutscope_core PRIVATE $<TARGET_OBJECTS:layoutscope_kernels> $<TARGET_OBJECTS:layoutscope_gpu_runtime>)
target_link_libraries(layoutscope_core INTERFACE $<LINK_ONLY:layoutscope_cudart>)
