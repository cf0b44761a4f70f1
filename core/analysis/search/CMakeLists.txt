compile_together(layoutscope_core search known_layouts.cpp likeness.cpp line_fit.cpp screen.cpp search.cpp
    search_input.cpp value_model.cpp verify.cpp)
compile_together(layoutscope_core recover recover/digits.cpp recover/factor.cpp recover/offsets.cpp recover/recover.cpp
    recover/relations.cpp recover/seed.cpp recover/slot_finder.cpp)
compile_together(layoutscope_core mends block_mends.cpp code_mends.cpp fitted_mends.cpp mend_search.cpp
    weight_terms.cpp)
