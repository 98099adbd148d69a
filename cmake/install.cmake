# `cmake --install` and CPack give the command, libraries and headers. `pip install .` gives the Python package instead.
include(GNUInstallDirs)

# The manual page and the shells' completion, for a folder like /usr/share.
function(install_help share)
    install(FILES share/ingot.bash DESTINATION ${share}/bash-completion/completions RENAME ingot)
    install(FILES share/ingot.zsh DESTINATION ${share}/zsh/site-functions RENAME _ingot)
    install(FILES share/ingot.fish DESTINATION ${share}/fish/vendor_completions.d)
    if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
        return() # the command writes its own page
    endif()
    add_custom_command(OUTPUT ingot.1 COMMAND ingot_command --manual > ingot.1 DEPENDS ingot_command)
    add_custom_target(manual ALL DEPENDS ingot.1)
    install(FILES ${PROJECT_BINARY_DIR}/ingot.1 DESTINATION ${share}/man/man1)
endfunction()

if(SKBUILD)
    install(TARGETS ingot_shared LIBRARY DESTINATION ingot)
    install(TARGETS ingot_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
    install_help(${SKBUILD_DATA_DIR}/share)
    return()
endif()

# What a shared library links to, as flags: users of its static twin do not have this project's targets.
function(link_flags_of result shared)
    get_target_property(libraries ${shared} LINK_LIBRARIES)
    set(flags)
    foreach(library IN LISTS libraries)
        if(library MATCHES "^PkgConfig::(.*)")
            list(APPEND flags ${${CMAKE_MATCH_1}_LDFLAGS})
        elseif(library STREQUAL Threads::Threads)
            list(APPEND flags -pthread)
        elseif(library MATCHES "/lib([^/.]+)\\.[^/]+$")
            list(APPEND flags -l${CMAKE_MATCH_1})
        else()
            list(APPEND flags -l${library})
        endif()
    endforeach()
    list(REMOVE_DUPLICATES flags)
    set(${result} ${flags} PARENT_SCOPE)
endfunction()

# In an archive of many objects, the names that they share could clash with a user's. So the objects are joined into
# one, in which all but the public functions can be made local.
function(add_sealed_archive target)
    add_custom_command(OUTPUT ${target}.o DEPENDS ${ARGN} COMMAND_EXPAND_LISTS
                       COMMAND ${CMAKE_LINKER} -r -o ${target}.o ${ARGN}
                       COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${target}.o)
    add_library(${target} STATIC ${target}.o)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
endfunction()

# Its paths start from the file's own, so that any prefix works, also one chosen when installing.
function(install_pkg_config name description link_flags)
    list(JOIN link_flags " " link_flags)
    file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -l@name@
Libs.private: @link_flags@
]])
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Installs lib<name>.so and lib<name>.a, which CMake's users know as ingot::<alias> and ingot::<alias>_static.
function(install_library shared name alias description parts)
    set(archive ${name}_archive)
    link_flags_of(link_flags ${shared})
    add_sealed_archive(${archive} ${parts})
    add_dependencies(${archive} ${shared})
    target_link_libraries(${archive} INTERFACE ${link_flags})
    set_target_properties(${archive} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${alias}_static)
    set_target_properties(${shared} PROPERTIES SOVERSION 1 EXPORT_NAME ${alias}) # the interface only ever grows
    install(TARGETS ${shared} ${archive} EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install_pkg_config(${name} "${description}" "${link_flags}")
endfunction()

install_library(ingot_shared ingot ingot "Compiles, runs and measures vision models" "${runtime_parts};${tool_parts}")
install_library(ingot_runtime ingot_runtime runtime "Runs compiled vision models" "${runtime_parts}")
install(TARGETS ingot_command)
install(DIRECTORY include/ TYPE INCLUDE)
install_help(${CMAKE_INSTALL_DATADIR})

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION ${package_folder})
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/ingot-config.cmake DESTINATION ${package_folder})

include(cmake/deb.cmake)
