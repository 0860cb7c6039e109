# Compiles the seccomp filters. Each seccomp/NAME.txt lists the calls of the host's program hutch-NAME.
set(filter_rows ${CMAKE_BINARY_DIR}/generated/filters.inc)
file(GLOB filter_lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/seccomp/*.txt)
list(PREPEND filter_lists ${CMAKE_SOURCE_DIR}/src/inside/isolation/seccomp/allowed.txt)

add_executable(generate-filters cmake/generate_filters.c)
target_link_libraries(generate-filters PRIVATE seccomp)
add_custom_command(
  OUTPUT ${filter_rows}
  COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0 ${CMAKE_CROSSCOMPILING_EMULATOR}
          $<TARGET_FILE:generate-filters> ${filter_rows} ${filter_lists}
  DEPENDS generate-filters ${filter_lists})
add_custom_target(filters DEPENDS ${filter_rows})
add_dependencies(code filters)
