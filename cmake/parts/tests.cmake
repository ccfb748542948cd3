# One CTest entry for each file of unit tests and each file of command-line tests.
enable_testing()

file(GLOB_RECURSE UNIT_SOURCES CONFIGURE_DEPENDS tests/unit/*.c)
add_executable(unit-tests EXCLUDE_FROM_ALL ${UNIT_SOURCES})
target_include_directories(unit-tests PRIVATE tests/unit)
target_compile_definitions(unit-tests PRIVATE SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
# Tests spend longer in the compiler than running.
target_compile_options(unit-tests PRIVATE -O0)
target_link_libraries(unit-tests PRIVATE core)

file(GLOB_RECURSE UNIT_FILES RELATIVE ${PROJECT_SOURCE_DIR}/tests/unit tests/unit/test_*.c)
foreach(file ${UNIT_FILES})
    string(REGEX REPLACE "\\.c$" "" suite ${file})
    add_test(NAME unit/${suite} COMMAND unit-tests -p /${suite})
    set_tests_properties(unit/${suite} PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "\n1\\.\\.0\n")
endforeach()

# Debian's pytest belongs to the system's interpreter, whichever python3 comes first on PATH.
set(PERFSMITH_PYTHON /usr/bin/python3 CACHE FILEPATH "The interpreter that has pytest")
file(GLOB CLI_FILES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests/cli tests/cli/test_*.py)
foreach(file ${CLI_FILES})
    string(REGEX REPLACE "\\.py$" "" suite ${file})
    add_test(NAME cli/${suite} COMMAND ${PERFSMITH_PYTHON} -B -m pytest -q tests/cli/${file}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(cli/${suite} PROPERTIES
        TIMEOUT 600
        ENVIRONMENT "PERFSMITH=$<TARGET_FILE:perfsmith>;PERFSMITH_SANITIZED=${PERFSMITH_SANITIZE}")
endforeach()

# Programs that tests and benchmarks run, to reach what no command does.
add_executable(move-all EXCLUDE_FROM_ALL tests/tools/move_all.c tests/tools/shuffled.c)
add_executable(mutate EXCLUDE_FROM_ALL tests/tools/mutate.c tests/tools/mutation.c)
foreach(tool move-all mutate)
    target_link_libraries(${tool} PRIVATE core)
    add_dependencies(unit-tests ${tool})
endforeach()
