# After preload.cmake, which defines embed_preload().
embed_preload(src/record/numa/allocations.c allocations)
set_property(SOURCE src/record/numa/allocations.c
             APPEND PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/preload)
