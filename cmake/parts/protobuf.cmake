# C code for each .proto under src/, included as "NAME.pb-c.h".
find_program(PROTOC_C protoc-c REQUIRED)
set(GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED})
file(GLOB_RECURSE SCHEMAS CONFIGURE_DEPENDS src/*.proto)
foreach(schema ${SCHEMAS})
    get_filename_component(name ${schema} NAME_WE)
    get_filename_component(folder ${schema} DIRECTORY)
    add_custom_command(OUTPUT ${GENERATED}/${name}.pb-c.c ${GENERATED}/${name}.pb-c.h
                       COMMAND ${PROTOC_C} --c_out=${GENERATED} -I${folder} ${schema}
                       DEPENDS ${schema})
    target_sources(core PRIVATE ${GENERATED}/${name}.pb-c.c ${GENERATED}/${name}.pb-c.h)
endforeach()
target_include_directories(core SYSTEM PUBLIC ${GENERATED})
