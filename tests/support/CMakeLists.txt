add_library(layoutscope_test_support STATIC random_conversion.cpp sample_files.cpp)
target_link_libraries(layoutscope_test_support PUBLIC layoutscope::core)

option(LAYOUTSCOPE_ONEDNN "Test and benchmark against oneDNN" ON)
if(LAYOUTSCOPE_ONEDNN)
    # Debian's CMake package for oneDNN demands OpenCL's headers, which the CPU engine does not need.
    find_library(ONEDNN_LIBRARY dnnl REQUIRED)
    add_library(layoutscope_onednn STATIC onednn_reorder.cpp)
    target_link_libraries(layoutscope_onednn PUBLIC layoutscope::core PRIVATE ${ONEDNN_LIBRARY})
endif()

add_library(layoutscope_explain_trials STATIC explain_trial.cpp)
target_link_libraries(layoutscope_explain_trials PUBLIC layoutscope::core)
