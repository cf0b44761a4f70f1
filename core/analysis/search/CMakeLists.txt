compile_together(layoutscope_core search known_layouts.cpp layout_search.cpp likeness.cpp line_fit.cpp
    outer_padding.cpp screen.cpp search.cpp search_input.cpp value_model.cpp verify.cpp)
compile_together(layoutscope_core recover recover/by_order.cpp recover/digits.cpp recover/factor.cpp recover/offsets.cpp
    recover/recover.cpp recover/relations.cpp recover/seed.cpp recover/slot_finder.cpp recover/swizzle.cpp)
compile_together(layoutscope_core changes changes/changed_pictures.cpp changes/changed_values.cpp changes/functions.cpp
    changes/moved_runs.cpp changes/picture_shape.cpp)
compile_together(layoutscope_core value_leads changes/group_leads.cpp changes/points.cpp changes/value_guesses.cpp
    changes/value_leads.cpp)
compile_together(layoutscope_core place_leads changes/cause_search.cpp changes/colour_search.cpp changes/moved_places.cpp
    changes/placements.cpp changes/resize_search.cpp)
compile_together(layoutscope_core mends block_mends.cpp code_mends.cpp fitted_mends.cpp mend_search.cpp
    weight_terms.cpp)
