# model/arguments.h, which has a struct for the parameters of each operation.
file(GLOB table_sources CONFIGURE_DEPENDS src/lib/base/*.c src/model/operations/operations.c
  src/model/operations/tools.c src/model/operations/params.c src/model/options/options.c)
add_executable(generate-arguments cmake/generate_arguments.c ${table_sources})
target_link_libraries(generate-arguments PRIVATE jansson nettle)
set(header ${CMAKE_BINARY_DIR}/generated/model/arguments.h)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/generated/model)
add_custom_command(
  OUTPUT ${header}
  COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0 ${CMAKE_CROSSCOMPILING_EMULATOR}
          $<TARGET_FILE:generate-arguments> > ${header}.new
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${header}.new ${header}
  DEPENDS generate-arguments)
add_custom_target(arguments DEPENDS ${header})
add_dependencies(code arguments)
