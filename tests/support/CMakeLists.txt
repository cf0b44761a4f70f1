add_library(layoutscope_test_support STATIC packed_samples.cpp random_conversion.cpp sample_files.cpp)
target_link_libraries(layoutscope_test_support PUBLIC layoutscope::core)

find_package(HDF5 REQUIRED COMPONENTS C HL)
add_library(layoutscope_format_samples STATIC format_samples.cpp graph_samples.cpp picture_samples.cpp runtime_samples.cpp)
target_include_directories(layoutscope_format_samples SYSTEM PUBLIC ${HDF5_C_INCLUDE_DIRS} PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(layoutscope_format_samples
    PUBLIC layoutscope_test_support ${HDF5_C_LIBRARIES} PRIVATE JPEG::JPEG PNG::PNG PkgConfig::LIBZIP ${HDF5_C_HL_LIBRARIES})

option(LAYOUTSCOPE_ONEDNN "Test and benchmark against oneDNN" ON)
if(LAYOUTSCOPE_ONEDNN)
    # Debian's CMake package for oneDNN demands OpenCL's headers, which the CPU engine does not need.
    find_library(ONEDNN_LIBRARY dnnl REQUIRED)
    add_library(layoutscope_onednn STATIC onednn_reorder.cpp)
    target_link_libraries(layoutscope_onednn PUBLIC layoutscope::core PRIVATE ${ONEDNN_LIBRARY})
endif()

add_library(layoutscope_explain_trials STATIC explain_trial.cpp planted_changes.cpp)
target_link_libraries(layoutscope_explain_trials PUBLIC layoutscope::core)
