add_layoutscope_test(diagnosis_test
    SOURCES compare_test.cpp explain_test.cpp explain_trials_test.cpp guess_probe_test.cpp
    LIBRARIES layoutscope_explain_trials)
