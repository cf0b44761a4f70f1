target_sources(layoutscope_core PRIVATE workspace.cpp)
compile_together(layoutscope_core session comparing.cpp example_comparisons.cpp mapping_csv.cpp pasted_layouts.cpp
    raw_bytes.cpp settings.cpp shown.cpp tensor_tree.cpp)
compile_together(layoutscope_core diagnosis diagnosis.cpp pair_diagnosis.cpp pair_list.cpp probe_diagnosis.cpp
    readings.cpp tensor_diagnosis.cpp traced_pairs.cpp)
