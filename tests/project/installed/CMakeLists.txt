# A user's project, which tests/project/test_install.py builds against an installed Ingot.
cmake_minimum_required(VERSION 3.18)
project(user LANGUAGES CXX)
find_package(ingot 0.1 REQUIRED)

foreach(library IN ITEMS ingot ingot_static runtime runtime_static)
    add_executable(with_${library} first_output.cpp)
    target_compile_features(with_${library} PRIVATE cxx_std_11)
    target_compile_options(with_${library} PRIVATE -Wall -Wextra -pedantic -Werror)
    target_link_libraries(with_${library} PRIVATE ingot::${library})
    set_target_properties(with_${library} PROPERTIES NO_SYSTEM_FROM_IMPORTED ON) # or the headers could not warn
endforeach()
