# What is installed for the system around Hutch, and not for its own programs to read.

install(FILES packaging/hutch.service DESTINATION share/systemd/user)

install(FILES packaging/completions/hutch.bash DESTINATION share/bash-completion/completions RENAME hutch)
install(FILES packaging/completions/hutch.zsh DESTINATION share/zsh/site-functions RENAME _hutch)
install(FILES packaging/completions/hutch.fish DESTINATION share/fish/vendor_completions.d)

set(template ${CMAKE_SOURCE_DIR}/packaging/manual/hutch.1.in)
set(manual ${CMAKE_BINARY_DIR}/generated/hutch.1)
add_executable(generate-manual packaging/manual/generate.c)
target_link_libraries(generate-manual PRIVATE code jansson nettle event_core yaml http_parser)
add_custom_command(
  OUTPUT ${manual}
  COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0 ${CMAKE_CROSSCOMPILING_EMULATOR}
          $<TARGET_FILE:generate-manual> ${template} ${manual}
  DEPENDS generate-manual ${template})
add_custom_target(manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION share/man/man1)

install(FILES README.md CHANGELOG.md DESTINATION share/doc/hutch)
install(DIRECTORY docs DESTINATION share/doc/hutch)
install(DIRECTORY examples DESTINATION share/doc/hutch USE_SOURCE_PERMISSIONS)
install(DIRECTORY packaging/kubernetes DESTINATION share/doc/hutch/packaging)

# From these scripts/deb learns whose code each program holds, and so whose licences to ship.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/maps)
get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^hutch")
foreach(target ${targets})
  target_link_options(${target} PRIVATE LINKER:-Map=${CMAKE_BINARY_DIR}/maps/${target}.map)
endforeach()
