target_sources(layoutscope_core PRIVATE examples.cpp)
