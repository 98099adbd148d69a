cmake_minimum_required(VERSION 3.18)
file(STRINGS include/ingot.h version_line REGEX "define INGOT_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(ingot VERSION ${version} LANGUAGES C)

option(INGOT_TESTS "Build the C tests and the examples" OFF)
option(INGOT_FUZZ "Build the fuzz targets too; needs clang and INGOT_TESTS" OFF)
option(INGOT_WERROR "Treat warnings as errors" OFF)
option(INGOT_STATIC "Link the command statically, which rules out video and GPUs" OFF)
set(INGOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
# Multiplies and adds fuse only where a kernel says so, which keeps results the same between compilers.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wno-missing-field-initializers)
# The runtime then leaves out the functions that only the tools call.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
if(INGOT_WERROR)
    add_compile_options(-Werror)
endif()
if(INGOT_SANITIZE)
    # Unrolled kernels with a check on every access are slow to optimize fully.
    add_compile_options(-Og -g1 -fsanitize=${INGOT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${INGOT_SANITIZE})
endif()
if(INGOT_FUZZ)
    # Clang counts NULL + 0, the end of an empty list, as an overflow. The next C standard defines it.
    add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow)
    add_link_options(-fsanitize=fuzzer-no-link)
endif()

if(INGOT_STATIC)
    add_compile_definitions(STATIC_BUILD) # no library can be loaded at run time
    list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(XXHASH REQUIRED libxxhash) # only its header

# Every C file directly in the given folders.
function(sources_in result)
    list(TRANSFORM ARGN APPEND "/*.c")
    file(GLOB files CONFIGURE_DEPENDS ${ARGN})
    set(${result} ${files} PARENT_SCOPE)
endfunction()

# Every C file in the given folders of src/ and below, apart from the kernels, which runtime.cmake compiles.
function(sources_under result)
    list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.c")
    file(GLOB_RECURSE files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${ARGN})
    list(FILTER files EXCLUDE REGEX "/kernels/")
    set(${result} ${files} PARENT_SCOPE)
endfunction()

include(cmake/embed.cmake)
include(cmake/runtime.cmake)
include(cmake/tools.cmake)
include(cmake/install.cmake)
if(INGOT_TESTS)
    include(cmake/tests.cmake)
    include(cmake/fuzz.cmake)
endif()
