set(vector_passes axis_errors.cpp cast_losses.cpp histogram.cpp run_decoder.cpp statistics.cpp)
target_sources(layoutscope_core PRIVATE ${vector_passes})
# They need the vectoriser, which GCC 12 holds back at -O2.
set_source_files_properties(${vector_passes} TARGET_DIRECTORY layoutscope_core
    PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-trapping-math")

compile_together(layoutscope_core analysis cast_report.cpp element_runs.cpp element_stream.cpp
    probe/packer_check.cpp probe/probe_code.cpp probe/shape_advice.cpp)
compile_together(layoutscope_core guess guess/guess.cpp guess/periods.cpp guess/plausibility.cpp guess/proposals.cpp)
compile_together(layoutscope_core commands compare/compare.cpp explain/explain.cpp explain/suspect.cpp)
add_subdirectory(measure)
add_subdirectory(search)
add_subdirectory(audit)
add_subdirectory(trace)
