# What the isolation library includes from the build folder: its seccomp filters and its /etc.
set(here ${CMAKE_CURRENT_LIST_DIR})
set(out ${CMAKE_BINARY_DIR}/generated/isolation)

file(GLOB_RECURSE etc_files CONFIGURE_DEPENDS RELATIVE ${here}/etc ${here}/etc/*)
set(rows "")
foreach(name ${etc_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${here}/etc/${name})
  file(READ ${here}/etc/${name} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND rows "{\"${name}\", \"${text}\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${out}/etc_files.inc CONTENT "@rows@" @ONLY)

add_executable(generate-filters ${here}/seccomp/generate.c)
target_link_libraries(generate-filters PRIVATE seccomp)
add_custom_command(
  OUTPUT ${out}/filters.inc
  COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0 ${CMAKE_CROSSCOMPILING_EMULATOR}
          $<TARGET_FILE:generate-filters> ${here}/seccomp/allowed.txt ${here}/seccomp/keeper.txt
          ${out}/filters.inc
  DEPENDS generate-filters ${here}/seccomp/allowed.txt ${here}/seccomp/keeper.txt)
add_custom_target(filters DEPENDS ${out}/filters.inc)
add_dependencies(code filters)
