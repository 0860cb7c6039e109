# What the isolation library includes from the build folder: its /etc.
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
