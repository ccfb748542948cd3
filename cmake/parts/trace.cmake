# libcsv reads the inputs of a trace campaign. It is small, and static so that it costs no start-up.
find_library(CSV_ARCHIVE libcsv.a REQUIRED)
target_link_libraries(dependencies INTERFACE ${CSV_ARCHIVE})
