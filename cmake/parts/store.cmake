# The store's SQL files become the strings of store_sql.h: schema/1-postgres.sql is sql_1_postgres.
file(GLOB STORE_SQL CONFIGURE_DEPENDS src/store/schema/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${STORE_SQL})
set(STORE_SQL_HEADER "#pragma once\n")
foreach(path ${STORE_SQL})
    get_filename_component(name ${path} NAME_WE)
    string(MAKE_C_IDENTIFIER "sql_${name}" name)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND STORE_SQL_HEADER "#define ${name} \"${escaped}\"\n")
endforeach()
file(CONFIGURE OUTPUT generated/store/store_sql.h CONTENT "${STORE_SQL_HEADER}" @ONLY)
target_include_directories(core SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/generated/store)

# Fills stores for bench/bench_history.py and bench_fleet.py, which build it.
add_executable(simulate-hosts EXCLUDE_FROM_ALL bench/simulate_hosts.c)
target_link_libraries(simulate-hosts PRIVATE core)
