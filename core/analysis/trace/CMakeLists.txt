compile_together(layoutscope_core trace_pairing content_match.cpp layer_name.cpp layer_pairing.cpp run.cpp sketch.cpp)
compile_together(layoutscope_core trace cut_short.cpp judge.cpp layer_fault.cpp measured_pairs.cpp noise_level.cpp
    strangers.cpp trace.cpp)
target_sources(layoutscope_core PRIVATE code_scales.cpp)
