# `make deb`: all that `cmake --install` gives, as one Debian package.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "Ingot's maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler and runtime for ONNX vision models")
set(CPACK_PACKAGE_DESCRIPTION "The ingot command, and its C libraries with their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has ldconfig run

# FFmpeg, libheif and Pango are loaded on demand, so dpkg-shlibdeps does not see them.
if(HAVE_FFMPEG IN_LIST tool_definitions)
    foreach(library IN ITEMS libavformat libavcodec libavfilter libswscale)
        string(REGEX MATCH "^[0-9]+" major ${FFMPEG_${library}_VERSION})
        list(APPEND recommended ${library}${major})
    endforeach()
endif()
if(HAVE_HEIF IN_LIST tool_definitions)
    list(APPEND recommended libheif1)
endif()
if(HAVE_PANGO IN_LIST tool_definitions)
    list(APPEND recommended libpangocairo-1.0-0 fonts-dejavu-core)
endif()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, fonts-noto-core, fonts-noto-cjk")
include(CPack)
