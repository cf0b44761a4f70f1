add_layoutscope_test(tensor_test LIBRARIES layoutscope_test_support GTest::gmock)
compile_together(tensor_test tensor_test cast_test.cpp dtype_names_test.cpp shape_test.cpp spill_buffer_test.cpp)
target_compile_definitions(tensor_test PRIVATE LAYOUTSCOPE_DOCS="${PROJECT_SOURCE_DIR}/docs")
