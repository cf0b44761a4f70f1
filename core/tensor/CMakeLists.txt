compile_together(layoutscope_core tensor
    blank_array.cpp cast.cpp computed_storage.cpp dtype.cpp dtype_names.cpp guarded_mapping.cpp shape.cpp
    spill_buffer.cpp storage.cpp stored_array.cpp)
