find_package(Qt6 6.4 REQUIRED GLOBAL COMPONENTS Widgets PrintSupport Svg)
find_package(QCustomPlotQt6 REQUIRED)

qt_wrap_cpp(moc_sources document/document.h document/view_state.h)

set(charts charts/charts.cpp charts/plot_charts.cpp)
add_library(layoutscope_ui STATIC ${moc_sources} ${charts})
compile_together(layoutscope_ui ui_compare compare/compare_actions.cpp compare/pair_panel.cpp compare/readings_page.cpp
    compare/verdict_bar.cpp drop_zones.cpp fields/input_chooser.cpp)
compile_together(layoutscope_ui ui_document document/analysis.cpp document/audit_run.cpp document/description_memory.cpp
    document/document.cpp document/document_files.cpp document/file_watch.cpp document/frame_guard.cpp
    document/history.cpp document/latest_job.cpp document/search.cpp document/tasks.cpp document/view_state.cpp)
compile_together(layoutscope_ui ui_panels panels/cast_panel.cpp panels/colour_panel.cpp panels/inspector.cpp
    panels/legend.cpp panels/lesson_card.cpp panels/memory_order.cpp panels/raw_page.cpp panels/status_line.cpp
    panels/tensor_list.cpp panels/tensor_tree_model.cpp panels/welcome_card.cpp)
compile_together(layoutscope_ui ui_panes panes/annotations.cpp panes/axis_bar.cpp panes/canvas.cpp
    panes/cell_drawing.cpp panes/cell_layer.cpp panes/cell_view.cpp panes/linked_panes.cpp)
compile_together(layoutscope_ui ui_parts dialogs/backend_dialog.cpp dialogs/dtype_dialog.cpp dialogs/go_to_dialog.cpp
    dialogs/table_dialog.cpp fields/choices.cpp fields/conversion_bar.cpp fields/field_box.cpp fields/form.cpp
    widgets/basics.cpp widgets/notice.cpp widgets/row_delegate.cpp widgets/text.cpp)
compile_together(layoutscope_ui ui_teach teach/access_figure.cpp teach/access_page.cpp teach/bank_figure.cpp
    teach/code_page.cpp teach/diagram.cpp teach/steps_figure.cpp teach/steps_page.cpp teach/teaching_page.cpp
    teach/threads_page.cpp)
compile_together(layoutscope_ui ui_window actions.cpp export/figure.cpp file_actions.cpp main_window.cpp pages.cpp
    preferences.cpp theme.cpp)

set(resources ${PROJECT_SOURCE_DIR}/resources)
file(GLOB lessons CONFIGURE_DEPENDS ${resources}/lessons/*.layoutscope)
qt_add_resources(layoutscope_ui resources PREFIX / BASE ${resources} FILES ${lessons} ${resources}/layoutscope.svg)
add_library(layoutscope::ui ALIAS layoutscope_ui)
target_link_libraries(layoutscope_ui PUBLIC layoutscope::core Qt6::Widgets PRIVATE Qt6::Svg QCustomPlotQt6::QCustomPlotQt6)
# Qt's `slots` macro would swallow one of our commonest words.
target_compile_definitions(layoutscope_ui PUBLIC QT_NO_KEYWORDS PRIVATE LAYOUTSCOPE_VERSION="${PROJECT_VERSION}")
# The loops that need speed are in core, and Qt code is slow to optimise.
target_compile_options(layoutscope_ui PRIVATE $<$<CONFIG:Release>:-O1> $<$<CONFIG:Sanitize>:-O0>)
set_source_files_properties(${charts} PROPERTIES COMPILE_OPTIONS -UQT_NO_KEYWORDS)
