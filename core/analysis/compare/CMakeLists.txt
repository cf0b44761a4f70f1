target_sources(layoutscope_core PRIVATE clusters.cpp compare.cpp tolerance.cpp)
