compile_together(layoutscope_core threads
    access_words.cpp bank_rule.cpp cute_threads.cpp gluon_count.cpp remedies.cpp spellings.cpp thread_layout.cpp
    tile_access.cpp triton_threads.cpp)
