file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
add_layoutscope_test(io_tests SOURCES ${tests} LIBRARIES layoutscope_format_samples GTest::gmock)
compile_together(io_tests io_tests damage_test.cpp folder_test.cpp formats_test.cpp ggml_blocks_test.cpp graph_test.cpp
    opening_test.cpp text_test.cpp)
compile_together(io_tests io_format_tests bit_text_test.cpp pictures_test.cpp runtime_models_test.cpp)
