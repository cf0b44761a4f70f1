compile_together(layoutscope_core code
    array_code.cpp array_function.cpp cast_code.cpp change_code.cpp command_line.cpp offset_code.cpp undo_code.cpp)
