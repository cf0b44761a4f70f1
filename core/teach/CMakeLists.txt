compile_together(layoutscope_core teach
    access.cpp miniature.cpp other_names.cpp placement.cpp sentences.cpp steps.cpp storyboard.cpp)
