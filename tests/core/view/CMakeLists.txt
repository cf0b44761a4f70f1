add_layoutscope_test(view_tests SOURCES geometry_test.cpp packing_test.cpp picture_test.cpp pooling_test.cpp spot_test.cpp
    workbench_test.cpp LIBRARIES layoutscope_format_samples)
