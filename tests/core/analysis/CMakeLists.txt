find_package(TBB REQUIRED)

add_layoutscope_test(analysis_tests
    SOURCES agreement_test.cpp audit_test.cpp expectation_test.cpp graph_audit_test.cpp quantised_test.cpp
        ggml_bounds_test.cpp ggml_quantiser.cpp quantised_faults_test.cpp
        cast_report_test.cpp causes_test.cpp compare_test.cpp explain_test.cpp guess_probe_test.cpp guess_shape_test.cpp statistics_test.cpp
    LIBRARIES layoutscope_explain_trials layoutscope_format_samples TBB::tbb)

add_layoutscope_test(scheme_tests LIBRARIES layoutscope_test_support)
compile_together(scheme_tests scheme_tests checkpoint_config_test.cpp checkpoint_quantisers.cpp checkpoint_schemes_test.cpp)

add_layoutscope_test(conversion_audit_tests LIBRARIES layoutscope_format_samples)
compile_together(conversion_audit_tests conversion_audit_tests computed_audit_test.cpp exported_audit_test.cpp
    folded_audit_test.cpp structure_audit_test.cpp transformer_audit_test.cpp)
compile_together(conversion_audit_tests optimised_audit_tests activation_audit_test.cpp constant_operators_test.cpp
    declared_export_test.cpp exchanged_audit_test.cpp graph_settings_test.cpp optimised_audit_test.cpp
    regrouped_audit_test.cpp)
compile_together(conversion_audit_tests model_audit_tests branch_audit_test.cpp gguf_architectures_test.cpp
    keras_audit_test.cpp model_files_audit_test.cpp position_tables_test.cpp sentence_model_test.cpp
    input_normalisation_test.cpp stated_settings_test.cpp trained_audit_test.cpp)
compile_together(conversion_audit_tests wired_audit_tests attention_shapes_test.cpp gguf_metadata_test.cpp
    keras_layers_test.cpp named_by_other_test.cpp rounded_audit_test.cpp spelled_settings_test.cpp
    rewired_audit_test.cpp wiring_audit_test.cpp)

add_layoutscope_test(trace_tests LIBRARIES layoutscope_format_samples)
compile_together(trace_tests trace_tests toy_network.cpp trace_order_test.cpp trace_test.cpp)

add_layoutscope_test(large_tensor_tests)
compile_together(large_tensor_tests large_tensor_tests large_fault_test.cpp streaming_test.cpp tiled_pass_test.cpp)
