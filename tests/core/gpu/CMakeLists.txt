# Optimised, because it runs every thread of every kernel.
add_library(layoutscope_host_gpu STATIC host_device.cpp host_kernels.cpp)
target_link_libraries(layoutscope_host_gpu PUBLIC layoutscope::core)
target_compile_options(layoutscope_host_gpu PRIVATE -O1)

add_layoutscope_test(gpu_tests LIBRARIES layoutscope_host_gpu layoutscope_test_support GTest::gmock)
compile_together(gpu_tests gpu_tests rig.cpp kernel_test.cpp cudnn_test.cpp failure_test.cpp card_bytes_test.cpp
    choice_test.cpp window_pass_test.cpp)
# It travels to GPU hosts with its libraries.
set_target_properties(gpu_tests PROPERTIES STATIC_HDF5 ON)

if(LAYOUTSCOPE_HAS_CUDA)
    target_compile_definitions(layoutscope_host_gpu PRIVATE LAYOUTSCOPE_CUDA_HEADERS)
    target_link_libraries(layoutscope_host_gpu PRIVATE layoutscope_cudart)
endif()
if(LAYOUTSCOPE_HAS_CUDNN)
    target_compile_definitions(gpu_tests PRIVATE LAYOUTSCOPE_CUDNN_HEADERS)
    target_link_libraries(gpu_tests PRIVATE layoutscope_cudart)
endif()
