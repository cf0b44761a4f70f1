add_layoutscope_test(io_tests
    SOURCES damage_test.cpp formats_test.cpp opening_test.cpp text_test.cpp ../tensor/dtype_names_test.cpp
    LIBRARIES layoutscope_format_samples)
target_compile_definitions(io_tests PRIVATE LAYOUTSCOPE_DOCS="${PROJECT_SOURCE_DIR}/docs")
