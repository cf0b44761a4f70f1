target_sources(layoutscope_core PRIVATE guess.cpp plausibility.cpp)
