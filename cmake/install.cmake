# What `cmake --install` lays out. Nothing in it names the prefix, so it can be chosen late, or moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(fletch_shared PROPERTIES EXPORT_NAME fletch)
install(TARGETS fletch)
install(TARGETS fletch_shared fletch_static EXPORT fletch INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fletch)
install(EXPORT fletch NAMESPACE fletch:: FILE fletch-config.cmake DESTINATION ${config_folder})
write_basic_package_version_file(fletch-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/fletch-config-version.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN linked_libraries " -l" private_libraries)
configure_file(cmake/fletch.pc.in fletch.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fletch.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
