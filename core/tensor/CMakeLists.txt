target_sources(layoutscope_core PRIVATE cast.cpp dtype.cpp shape.cpp storage.cpp stored_array.cpp)
