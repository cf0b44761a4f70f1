find_package(PNG REQUIRED GLOBAL)
target_link_libraries(layoutscope_core PRIVATE PNG::PNG)

compile_together(layoutscope_core report audit_page.cpp audit_pictures.cpp)
