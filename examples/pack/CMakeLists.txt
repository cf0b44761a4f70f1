cmake_minimum_required(VERSION 3.25)
project(pack LANGUAGES CXX)

find_package(layoutscope 0.1 REQUIRED)

add_executable(pack pack.cpp)
target_link_libraries(pack PRIVATE layoutscope::core)
