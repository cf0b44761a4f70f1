target_sources(layoutscope_core PRIVATE parallel.cpp text.cpp)
