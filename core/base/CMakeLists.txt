find_package(nlohmann_json REQUIRED)

target_sources(layoutscope_core PRIVATE json.cpp limits.cpp parallel.cpp right_of_way.cpp text.cpp)
target_link_libraries(layoutscope_core PRIVATE nlohmann_json::nlohmann_json)
