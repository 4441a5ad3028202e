# Lays out an importable package in BUILD/python/fletchdb: the Python files, the extension, and libfletch beside it.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(FATAL_ERROR "Python.h of Python 3.11 or later was not found: install python3-dev")
endif()
set(package ${CMAKE_CURRENT_BINARY_DIR}/fletchdb)

file(GLOB extension_sources CONFIGURE_DEPENDS src/*.c)
add_library(fletch_extension MODULE ${extension_sources})
target_compile_definitions(fletch_extension PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(fletch_extension PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(fletch_extension SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(fletch_extension PRIVATE fletch_shared)
set_target_properties(fletch_extension PROPERTIES PREFIX "" OUTPUT_NAME _fletch SUFFIX .abi3.so LINKER_LANGUAGE C
                      LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")

# Links, so that an edit or a rebuilt library shows at once.
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS fletchdb/*.py fletchdb/*.pyi fletchdb/py.typed)
foreach(source ${package_files})
    get_filename_component(name ${source} NAME)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
add_custom_target(fletch_python ALL DEPENDS fletch_extension
                  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:fletch_shared>
                          ${package}/$<TARGET_SONAME_FILE_NAME:fletch_shared>)
