find_package(benchmark REQUIRED)
find_package(hwy REQUIRED)

add_executable(layoutscope-bench cases.cpp command_entries.cpp cpu_entries.cpp diagnosis_entries.cpp main.cpp share_table.cpp)
target_link_libraries(layoutscope-bench PRIVATE layoutscope_test_support benchmark::benchmark hwy::hwy)
set_source_files_properties(command_entries.cpp PROPERTIES COMPILE_DEFINITIONS LAYOUTSCOPE_CLI="$<TARGET_FILE:layoutscope-cli>")
add_dependencies(layoutscope-bench layoutscope-cli)
if(TARGET layoutscope_onednn)
    target_sources(layoutscope-bench PRIVATE onednn_entries.cpp)
    target_link_libraries(layoutscope-bench PRIVATE layoutscope_onednn)
endif()

if(LAYOUTSCOPE_HAS_CUDA)
    add_library(layoutscope_gpu_entries OBJECT choice_entries.cpp gpu_entries.cpp)
    target_link_libraries(layoutscope_gpu_entries PUBLIC layoutscope::core benchmark::benchmark PRIVATE layoutscope_cudart)
    target_link_libraries(layoutscope-bench PRIVATE layoutscope_gpu_entries)

    # The conversions alone, without oneDNN or Qt, for scripts/gpu-check.
    add_executable(layoutscope-gpu-bench EXCLUDE_FROM_ALL cases.cpp cpu_entries.cpp main.cpp share_table.cpp)
    target_link_libraries(layoutscope-gpu-bench PRIVATE layoutscope_gpu_entries hwy::hwy)
endif()

if(LAYOUTSCOPE_WINDOW)
    target_sources(layoutscope-bench PRIVATE window_entries.cpp)
    target_link_libraries(layoutscope-bench PRIVATE layoutscope::ui)
endif()
