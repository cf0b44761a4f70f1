find_package(benchmark REQUIRED)

add_executable(layoutscope-bench cases.cpp cpu_entries.cpp main.cpp share_table.cpp)
target_link_libraries(layoutscope-bench PRIVATE layoutscope::core benchmark::benchmark)
if(TARGET layoutscope_onednn)
    target_sources(layoutscope-bench PRIVATE onednn_entries.cpp)
    target_link_libraries(layoutscope-bench PRIVATE layoutscope_onednn)
endif()
