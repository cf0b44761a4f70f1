add_layoutscope_test(layout_test
    SOURCES catalog_test.cpp notation_test.cpp
    LIBRARIES layoutscope_test_support GTest::gmock)
target_compile_definitions(layout_test PRIVATE LAYOUTSCOPE_DOCS="${PROJECT_SOURCE_DIR}/docs")
