# The Debian package, by CPack.
cmake_host_system_information(RESULT host QUERY FQDN)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
last_commit(PACKAGE_DATE %cD "${now}")
last_commit(CPACK_PACKAGE_CONTACT "%an <%ae>" "$ENV{USER} <$ENV{USER}@${host}>")
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
    set(CPACK_PACKAGE_CONTACT "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()

set(DEBIAN ${PROJECT_SOURCE_DIR}/packaging/debian)
configure_file(${DEBIAN}/changelog.in debian/changelog @ONLY)
execute_process(COMMAND gzip -9nkf ${PROJECT_BINARY_DIR}/debian/changelog
                COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${PROJECT_BINARY_DIR}/debian/changelog.gz TYPE DOC COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} perfsmith Unspecified /
                                 ${PROJECT_BINARY_DIR} perfsmith debian /)
# Staged by DESTDIR, so that the install scripts see the prefix that the files will really have.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler that makes hot binaries faster with LLVM BOLT")
set(CPACK_PACKAGE_DESCRIPTION_FILE ${DEBIAN}/description)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${DEBIAN}/conffiles ${DEBIAN}/postinst ${DEBIAN}/prerm ${DEBIAN}/postrm)

# dpkg-shlibdeps finds what is linked. It cannot see BOLT, or what base/library.h loads.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "bolt-19 | bolt-22, libcap2, libcurl4, libdebuginfod1, libmicrohttpd12, libpq5, libseccomp2")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, uftrace")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, binutils-multiarch, llvm, postgresql")
include(CPack)
