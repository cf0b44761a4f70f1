compile_together(layoutscope_core measure locations.cpp measure.cpp sampling.cpp slice_errors.cpp tolerance_rules.cpp)
target_sources(layoutscope_core PRIVATE pass.cpp sound_steps.cpp)
set_source_files_properties(pass.cpp sound_steps.cpp TARGET_DIRECTORY layoutscope_core PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
