target_sources(layoutscope_core PRIVATE quantisation.cpp)
# Its loops need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(quantisation.cpp TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS -O3)
compile_together(layoutscope_core values file_values.cpp value_decoder.cpp values.cpp)
