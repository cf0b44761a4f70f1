compile_together(layoutscope_core measure locations.cpp measure.cpp pass.cpp pieces.cpp sampling.cpp slice_errors.cpp
    slot_values.cpp sound_figures.cpp tolerance_rules.cpp)
target_sources(layoutscope_core PRIVATE sound_steps.cpp tally.cpp whole_numbers.cpp)
set_source_files_properties(sound_steps.cpp tally.cpp whole_numbers.cpp TARGET_DIRECTORY layoutscope_core
    PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-trapping-math")
