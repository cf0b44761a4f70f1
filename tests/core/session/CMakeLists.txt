add_layoutscope_test(session_tests SOURCES diagnosis_test.cpp pair_list_test.cpp raw_bytes_test.cpp tensor_tree_test.cpp workspace_test.cpp
    LIBRARIES layoutscope_test_support)
