# The test programs that are written in C.

function(hutch_test_program source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} code ${x11_libraries}
    archive curl ssl crypto wslay z m yaml http_parser jansson nettle event_core)
  # A program that defines __wrap_NAME() gets the calls that other files make of NAME().
  file(READ ${source} text)
  string(REGEX MATCHALL "__wrap_[a-z0-9_]+" wrapped "${text}")
  list(TRANSFORM wrapped REPLACE "__wrap_" "LINKER:--wrap=")
  target_link_options(${name} PRIVATE ${wrapped})
  if(wrapped)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endfunction()

if(HUTCH_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${tests})
    hutch_test_program(${source} cmocka)
  endforeach()
  hutch_test_program(tests/e2e/clients/hutch-taken-over.c)
endif()

# A fuzz target gets its main() from libFuzzer, or else from replay.c.
if(HUTCH_FUZZ)
  set(fuzz_driver -fsanitize=fuzzer)
else()
  add_library(replay OBJECT tests/fuzz/replay.c)
  set(fuzz_driver replay)
endif()
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
  hutch_test_program(${source} ${fuzz_driver})
endforeach()
