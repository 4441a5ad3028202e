find_library(CMOCKA_LIBRARY cmocka)
# Our snappy is tested and timed against Google's, which the product does not use.
find_library(SNAPPY_LIBRARY snappy)
if(NOT CMOCKA_LIBRARY OR NOT SNAPPY_LIBRARY)
    message(FATAL_ERROR "The tests need more libraries. On Debian:\n  apt-get install libcmocka-dev libsnappy-dev")
endif()

# The engine with all its symbols, which the libraries hide.
add_library(fletch_internal STATIC ${engine_objects})
target_link_libraries(fletch_internal PUBLIC fletch_deps)
set_target_properties(fletch_internal PROPERTIES LINKER_LANGUAGE C)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fletch_internal ${CMOCKA_LIBRARY})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_libraries(test_snappy PRIVATE ${SNAPPY_LIBRARY})
add_executable(bench_snappy ${PROJECT_SOURCE_DIR}/bench/snappy.c)
target_link_libraries(bench_snappy PRIVATE fletch_internal ${SNAPPY_LIBRARY})
set_target_properties(bench_snappy PROPERTIES LINKER_LANGUAGE C)

add_executable(sql_runner sql_runner.c)
target_link_libraries(sql_runner PRIVATE fletch_internal)
set_target_properties(sql_runner PROPERTIES LINKER_LANGUAGE C)
file(GLOB_RECURSE sql_scripts RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS sql/*.test)
foreach(level portable ${simd_levels})
    add_test(NAME sql_${level} COMMAND sql_runner ${sql_scripts} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(sql_${level} PROPERTIES ENVIRONMENT FLETCH_SIMD=${level} SKIP_RETURN_CODE 77)
endforeach()

# Preloaded by tests/python/store_sweep.py.
add_library(faulty_disk MODULE faulty_disk.c)
target_sources(test_faults PRIVATE faulty_disk.c)

# Run by tests/python/memory_sweep.py.
add_executable(fletch_faulty faulty_memory.c $<TARGET_OBJECTS:fletch_cli>)
target_link_libraries(fletch_faulty PRIVATE fletch_internal)
target_link_options(fletch_faulty PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc)
set_target_properties(fletch_faulty PROPERTIES LINKER_LANGUAGE C)
