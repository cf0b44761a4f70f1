compile_together(layoutscope_core tensor cast.cpp dtype.cpp dtype_names.cpp shape.cpp storage.cpp stored_array.cpp)
