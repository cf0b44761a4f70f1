target_sources(layoutscope_core PRIVATE backends.cpp comparison.cpp converter.cpp reference.cpp target.cpp)
