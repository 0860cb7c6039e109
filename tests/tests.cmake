# The test programs that are written in C.

file(GLOB tests CONFIGURE_DEPENDS tests/unit/test_*.c)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE image server cli keeper guest x11 cmocka)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed) # wslay may come before libhttp
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endforeach()
