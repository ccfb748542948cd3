# Each preload/NAME.c becomes a library that runs inside the user's programs. It is built into
# perfsmith, which writes it out when needed: EMBED_BYTES(f, PRELOAD_DIRECTORY "/NAME.so").
set(PRELOAD_DIRECTORY ${PROJECT_BINARY_DIR}/preload)
file(GLOB PRELOAD_SOURCES CONFIGURE_DEPENDS preload/*.c)
foreach(source ${PRELOAD_SOURCES})
    get_filename_component(name ${source} NAME_WE)
    add_library(${name} MODULE ${source})
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PRELOAD_DIRECTORY})
    target_compile_options(${name} PRIVATE -O2 -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all -s)
    add_dependencies(core ${name})
endforeach()

function(embed_preload user name)
    set_property(SOURCE ${user} APPEND PROPERTY OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/preload/${name}.c)
    set_property(SOURCE ${user} PROPERTY COMPILE_DEFINITIONS PRELOAD_DIRECTORY="${PRELOAD_DIRECTORY}")
endfunction()

embed_preload(src/trial/stand_in.c redirect)
embed_preload(src/trial/code_watch.c witness)
embed_preload(src/record/numa/allocations.c allocations)
set_property(SOURCE src/record/numa/allocations.c
             APPEND PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/preload)

embed(src/symbols/jit/runtime.c node_files.cjs preload/node_files.cjs)
