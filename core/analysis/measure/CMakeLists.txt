compile_together(layoutscope_core measure locations.cpp measure.cpp pieces.cpp sampling.cpp slice_errors.cpp
    slot_values.cpp sound_figures.cpp tolerance_rules.cpp)
set(vectorised pass.cpp sound_steps.cpp tally.cpp whole_numbers.cpp)
target_sources(layoutscope_core PRIVATE ${vectorised})
set_source_files_properties(${vectorised} TARGET_DIRECTORY layoutscope_core
    PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-trapping-math")
