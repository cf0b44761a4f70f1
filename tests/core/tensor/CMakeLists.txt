add_layoutscope_test(tensor_test LIBRARIES layoutscope_test_support GTest::gmock)
compile_together(tensor_test tensor_test cast_test.cpp shape_test.cpp)
