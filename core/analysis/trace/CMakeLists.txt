compile_together(layoutscope_core trace_pairing content_match.cpp layer_name.cpp layer_pairing.cpp run.cpp sketch.cpp)
compile_together(layoutscope_core trace layer_fault.cpp noise_level.cpp trace.cpp)
target_sources(layoutscope_core PRIVATE code_scales.cpp)
