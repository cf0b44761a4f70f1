target_sources(layoutscope_core PRIVATE workspace.cpp)
compile_together(layoutscope_core session mapping_csv.cpp raw_bytes.cpp tensor_tree.cpp)
