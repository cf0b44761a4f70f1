target_sources(layoutscope_core PRIVATE cast.cpp dtype.cpp dtype_names.cpp shape.cpp storage.cpp stored_array.cpp)
