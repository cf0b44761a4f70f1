set(decoders described_weight.cpp field_reader.cpp formula.cpp ggml_values.cpp)
target_sources(layoutscope_core PRIVATE ${decoders})
# Their loops need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(${decoders} TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS -O3)
compile_together(layoutscope_core values file_values.cpp formula_text.cpp ggml_schemes.cpp packing.cpp quantised.cpp
    value_decoder.cpp values.cpp)
