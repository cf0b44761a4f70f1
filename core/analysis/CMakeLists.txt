compile_together(layoutscope_core analysis
    cast_report.cpp
    compare/clusters.cpp
    compare/compare.cpp
    compare/tolerance.cpp
    element_stream.cpp
    guess/guess.cpp
    guess/plausibility.cpp
    histogram.cpp
    known_layouts.cpp
    probe/packer_check.cpp
    probe/probe_code.cpp
    probe/shape_advice.cpp
    sampling.cpp
    statistics.cpp
    value_decoder.cpp
)

add_subdirectory(explain)
add_subdirectory(audit)
