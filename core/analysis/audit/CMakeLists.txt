# The shipped conventions are compiled in, so that a copied program still has them.
function(read_convention name literal)
    set(path ${PROJECT_SOURCE_DIR}/resources/conventions/${name}.json)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    set(${literal} "R\"json(${text})json\"" PARENT_SCOPE)
endfunction()

set(SHIPPED_CONVENTIONS "")
foreach(name hf-gguf pytorch-keras pytorch-mindspore)
    read_convention(${name} literal)
    string(APPEND SHIPPED_CONVENTIONS "{\"${name}\", ${literal}},\n")
endforeach()
file(CONFIGURE OUTPUT shipped_conventions.inc CONTENT "@SHIPPED_CONVENTIONS@" @ONLY)
read_convention(graph-export EXPORT_CONVENTION)
file(CONFIGURE OUTPUT export_convention.inc CONTENT "@EXPORT_CONVENTION@" @ONLY)

compile_together(layoutscope_core audit audit.cpp audited_weights.cpp axis_orders.cpp expectation.cpp graph_orders.cpp
    inference.cpp model_files.cpp pair_check.cpp piece.cpp quantiser_traces.cpp row_orders.cpp saved_convention.cpp sides.cpp)
compile_together(layoutscope_core audit_pairing content_pairing.cpp joined_pairing.cpp pairing.cpp rank_pairing.cpp
    resemblance.cpp rule_pairing.cpp siblings.cpp)
compile_together(layoutscope_core audit_structure aliases.cpp convention.cpp epsilons.cpp graph_pairing.cpp misplaced.cpp
    model_names.cpp name_pattern.cpp shard_rules.cpp structure.cpp turns.cpp unused_heads.cpp)
compile_together(layoutscope_core audit_computations adapter.cpp batch_norms.cpp checkpoint.cpp combined_rows.cpp
    declared_values.cpp dense_folding.cpp dense_layer.cpp factors.cpp folded_constants.cpp looked_up.cpp moved_scales.cpp
    recurrent_gates.cpp relative_positions.cpp repeated.cpp rotations.cpp shown_values.cpp
    sign_index.cpp window_bias.cpp)
compile_together(layoutscope_core audit_graphs adapter_config.cpp attention_masks.cpp blocked_filters.cpp chains.cpp
    constant_operators.cpp constant_subgraphs.cpp fourier_positions.cpp held_array.cpp held_numbers.cpp
    input_normalisation.cpp known_shapes.cpp learned_factors.cpp live_adapter.cpp merged_branches.cpp merged_chains.cpp
    late_tables.cpp passed_biases.cpp precedence.cpp spatial_operators.cpp spatial_settings.cpp)
compile_together(layoutscope_core audit_settings activation.cpp activation_check.cpp activation_finder.cpp
    activation_numbers.cpp attention_settings.cpp embedding_factor.cpp graph_rope.cpp layer_norms.cpp
    number_paths.cpp residuals.cpp rope.cpp routers.cpp side_settings.cpp sinusoids.cpp spelled_settings.cpp
    stated_curves.cpp stated_settings.cpp)
target_sources(layoutscope_core PRIVATE convention_file.cpp keras_layers.cpp model_config.cpp sentence_modules.cpp
    stated_quantisation.cpp)
set_source_files_properties(convention_file.cpp TARGET_DIRECTORY layoutscope_core
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
