find_package(PNG REQUIRED GLOBAL)
target_link_libraries(layoutscope_core PRIVATE PNG::PNG)

compile_together(layoutscope_core words audit_findings.cpp audit_page.cpp audit_pictures.cpp audit_words.cpp
    explanation_words.cpp layout_words.cpp measured_figures.cpp mend_words.cpp probe_words.cpp where.cpp)
compile_together(layoutscope_core reports audit_report.cpp change_words.cpp compare_report.cpp explanation_report.cpp)
compile_together(layoutscope_core trace_reports trace_page.cpp trace_report.cpp trace_words.cpp)
compile_together(layoutscope_core pages html.cpp pair_pictures.cpp)
target_sources(layoutscope_core PRIVATE notebook.cpp)
