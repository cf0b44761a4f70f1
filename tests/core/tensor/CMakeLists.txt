add_layoutscope_test(tensor_test SOURCES cast_test.cpp shape_test.cpp LIBRARIES layoutscope_test_support GTest::gmock)
