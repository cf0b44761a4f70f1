add_layoutscope_test(layout_test LIBRARIES layoutscope_test_support GTest::gmock)
compile_together(layout_test layout_test catalog_test.cpp notation_test.cpp pasted_test.cpp)
target_compile_definitions(layout_test PRIVATE LAYOUTSCOPE_DOCS="${PROJECT_SOURCE_DIR}/docs")
