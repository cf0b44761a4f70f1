target_sources(layoutscope_core PRIVATE
    cast_report.cpp
    element_stream.cpp
    histogram.cpp
    known_layouts.cpp
    sampling.cpp
    statistics.cpp
    value_decoder.cpp
)

add_subdirectory(compare)
add_subdirectory(explain)
add_subdirectory(guess)
add_subdirectory(probe)
add_subdirectory(audit)
