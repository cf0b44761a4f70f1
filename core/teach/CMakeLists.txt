compile_together(layoutscope_core teach
    access.cpp array_code.cpp cast_code.cpp command_line.cpp miniature.cpp offset_code.cpp other_names.cpp placement.cpp sentences.cpp
    steps.cpp storyboard.cpp)
