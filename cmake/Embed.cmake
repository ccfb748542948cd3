# Text files that are built into the program (base/embed.h).
set(EMBED_DIRECTORY ${PROJECT_BINARY_DIR}/embedded)
file(MAKE_DIRECTORY ${EMBED_DIRECTORY})

# Joins files into EMBED_DIRECTORY/name, which the C file `user` embeds.
function(embed user name)
    add_custom_command(OUTPUT ${EMBED_DIRECTORY}/${name} DEPENDS ${ARGN}
                       COMMAND ${CMAKE_COMMAND} -E cat ${ARGN} > ${EMBED_DIRECTORY}/${name}
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_property(SOURCE ${user} APPEND PROPERTY OBJECT_DEPENDS ${EMBED_DIRECTORY}/${name})
    set_property(SOURCE ${user} PROPERTY COMPILE_DEFINITIONS EMBED_DIRECTORY="${EMBED_DIRECTORY}")
endfunction()
