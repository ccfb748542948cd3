file(GLOB STORE_SQL CONFIGURE_DEPENDS src/store/schema/*.sql)
foreach(path ${STORE_SQL})
    get_filename_component(name ${path} NAME)
    embed(src/store/schema.c ${name} ${path})
endforeach()

# Fills stores for bench/bench_history.py and bench_fleet.py, which build it.
add_executable(simulate-hosts EXCLUDE_FROM_ALL bench/simulate_hosts.c)
target_link_libraries(simulate-hosts PRIVATE core)
