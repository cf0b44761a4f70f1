target_sources(layoutscope_core PRIVATE packer_check.cpp probe_code.cpp shape_advice.cpp)
