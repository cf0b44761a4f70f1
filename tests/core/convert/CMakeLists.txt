find_package(hwy REQUIRED)
find_package(TBB REQUIRED)

add_layoutscope_test(convert_test
    SOURCES cpu_backend_test.cpp
    LIBRARIES layoutscope_test_support hwy::hwy TBB::tbb GTest::gmock)
compile_together(convert_test convert_test computed_source_test.cpp converter_test.cpp planner_test.cpp)
if(TARGET layoutscope_onednn)
    target_sources(convert_test PRIVATE onednn_test.cpp)
    target_link_libraries(convert_test PRIVATE layoutscope_onednn)
endif()
# It compares every pair of dtypes with the scalar casts, which are slow unless they are inlined.
set_source_files_properties(cpu_backend_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
