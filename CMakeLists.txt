cmake_minimum_required(VERSION 3.20)
# The one place that states the version: pyproject.toml reads it here.
project(fletchdb VERSION 0.1.0 LANGUAGES C)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
    message(FATAL_ERROR "A C++ compiler is missing. On Debian, run `make deps`, or:\n  apt-get install g++")
endif()
enable_language(CXX)

option(FLETCH_TESTS "Build the C tests" OFF)
option(FLETCH_FUZZ "Build the fuzz targets with libFuzzer, which takes clang" OFF)
option(FLETCH_PYTHON "Build the Python package" OFF)
option(FLETCH_WERROR "Treat warnings as errors" OFF)
set(FLETCH_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/compiler.cmake)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_RELEASE "-O3 -g1 -DNDEBUG")
set(CMAKE_C_FLAGS_DEBUG "-O1 -g")
set(CMAKE_CXX_FLAGS_DEBUG "-O1 -g")
if(FLETCH_SANITIZE)
    add_compile_options(-fsanitize=${FLETCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${FLETCH_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/protobuf.cmake)
include(cmake/console.cmake)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.c src/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX "/src/(cli|server)/")
set(simd_sources ${engine_sources})
list(FILTER simd_sources INCLUDE REGEX "\\.simd\\.c$")
add_library(fletch_objects OBJECT ${engine_sources} ${protobuf_sources})
target_link_libraries(fletch_objects PUBLIC fletch_deps)
set(engine_targets fletch_objects)

# Each *.simd.c file is built again for every instruction set; base/cpu.c picks one at run time.
function(simd_target name)
    add_library(fletch_${name} OBJECT ${simd_sources})
    target_link_libraries(fletch_${name} PUBLIC fletch_deps)
    string(TOUPPER ${name} macro)
    target_compile_definitions(fletch_${name} PRIVATE SIMD_${macro})
    target_compile_options(fletch_${name} PRIVATE ${ARGN})
    set(engine_targets ${engine_targets} fletch_${name} PARENT_SCOPE)
    set(simd_levels ${simd_levels} ${name} PARENT_SCOPE)
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2_flags -mavx2 -mbmi -mbmi2 -mlzcnt -mpopcnt -mpclmul)
    # Else GCC copies 16 bytes at a time, and a wider load of the copy waits for those stores to reach the cache.
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12
       AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug") # clang-tidy reads those flags.
        set(wide_moves -mmove-max=256 -mstore-max=256)
    endif()
    simd_target(avx2 ${avx2_flags} ${wide_moves})
    simd_target(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mavx512vbmi2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
    simd_target(neon)
endif()
list(TRANSFORM engine_targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE engine_objects)

add_library(fletch_shared SHARED ${engine_objects})
target_link_libraries(fletch_shared PRIVATE fletch_deps)
target_link_options(fletch_shared PRIVATE -Wl,-z,nodelete) # The threads that keep connections alive outlast a database.

# The static library is one object whose hidden symbols are made local, so that none can clash with its host's.
# C++'s unique symbols can be made local only once they are weak.
add_custom_command(OUTPUT fletch.o DEPENDS ${engine_objects} ${engine_targets} COMMAND_EXPAND_LISTS VERBATIM
                   COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o fletch.o "${engine_objects}"
                   COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* fletch.o
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden fletch.o)
add_library(fletch_static STATIC ${PROJECT_BINARY_DIR}/fletch.o)
target_link_libraries(fletch_static INTERFACE $<BUILD_INTERFACE:fletch_deps> "$<INSTALL_INTERFACE:${linked_libraries}>")
set_target_properties(fletch_static fletch_shared PROPERTIES OUTPUT_NAME fletch LINKER_LANGUAGE C)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c src/server/*.c)
add_library(fletch_cli OBJECT ${cli_sources} src/base/library.c)
target_link_libraries(fletch_cli PRIVATE fletch_deps)
set_source_files_properties(src/server/http/routes.c PROPERTIES OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/server/http/openapi.json)
add_executable(fletch $<TARGET_OBJECTS:fletch_cli>)
target_link_libraries(fletch PRIVATE fletch_static)
set_target_properties(fletch PROPERTIES LINKER_LANGUAGE C)

if(FLETCH_PYTHON)
    add_subdirectory(python)
endif()

if(FLETCH_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

if(FLETCH_FUZZ)
    include(cmake/fuzz.cmake)
endif()

if(SKBUILD)
    include(cmake/wheel.cmake)
else()
    set_target_properties(fletch_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
    include(cmake/install.cmake)
endif()
