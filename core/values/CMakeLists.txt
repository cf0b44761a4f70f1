target_sources(layoutscope_core PRIVATE quantisation.cpp described_weight.cpp field_reader.cpp)
# Its loops need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(quantisation.cpp described_weight.cpp field_reader.cpp
    TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS -O3)
compile_together(layoutscope_core values file_values.cpp quantised.cpp value_decoder.cpp values.cpp)
