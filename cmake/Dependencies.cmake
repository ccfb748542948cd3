# The `dependencies` target: every library that perfsmith links.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(BZip2 REQUIRED)
find_package(Zydis REQUIRED)
pkg_check_modules(LINKED REQUIRED IMPORTED_TARGET
                  glib-2.0 libelf libdw sqlite3 libprotobuf-c yajl zlib libzstd)

# Loading a shared GSL would cost every command milliseconds at start.
find_library(GSL_ARCHIVE libgsl.a REQUIRED)
find_library(GSL_BLAS_ARCHIVE libgslcblas.a REQUIRED)
find_library(IBERTY_ARCHIVE libiberty.a REQUIRED)

# The network libraries cost more still, so they and the sandbox's are loaded on first use
# (base/library.h).
pkg_check_modules(LOADED REQUIRED libdebuginfod libpq libcurl libmicrohttpd libcap libseccomp)

add_library(dependencies INTERFACE)
target_include_directories(dependencies SYSTEM INTERFACE ${LOADED_INCLUDE_DIRS})
target_link_libraries(dependencies INTERFACE
    PkgConfig::LINKED BZip2::BZip2 Zydis::Zydis Threads::Threads
    ${GSL_ARCHIVE} ${GSL_BLAS_ARCHIVE} ${IBERTY_ARCHIVE} m)
