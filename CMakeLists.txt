cmake_minimum_required(VERSION 3.22)
project(hutch VERSION 0.1.0 LANGUAGES C)

option(HUTCH_SANITIZE "Build with ASan and UBSan, which links every program dynamically" OFF)
option(HUTCH_FUZZ "Build the fuzz targets with libFuzzer; needs clang and HUTCH_SANITIZE" OFF)
option(HUTCH_TESTS "Build the unit tests" OFF)
option(HUTCH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(src ${CMAKE_BINARY_DIR}/generated)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 HUTCH_VERSION="${PROJECT_VERSION}")
include(cmake/flags.cmake)

# One archive has all the shared code, and each program takes from it only what it calls.
# tests/unit/test_layout.c checks which folder may include which.
set(CMAKE_C_ARCHIVE_CREATE "<CMAKE_AR> qcT <TARGET> <OBJECTS>")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(code STATIC ${sources})
include(src/inside/isolation/generated.cmake)
include(src/lib/confine/filters.cmake)
include(cmake/arguments.cmake)

# Usage: hutch_program(NAME FOLDER_OF_MAIN DESTINATION STATIC|DYNAMIC LIBRARY...)
# The build folder is laid out like an install, so that programs find each other in both.
function(hutch_program name source folder linkage)
  add_executable(${name} src/${source}/main.c)
  target_link_libraries(${name} PRIVATE code ${ARGN} jansson nettle event_core)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
  if(linkage STREQUAL "STATIC" AND NOT HUTCH_SANITIZE)
    # libevent's archive mentions lookups that we never reach, and that a static glibc cannot make.
    target_link_options(${name} PRIVATE -static-pie
      LINKER:--defsym=getaddrinfo=abort,--defsym=freeaddrinfo=abort,--defsym=getprotobynumber=abort
      LINKER:--defsym=getservbyname=abort)
  else()
    target_link_options(${name} PRIVATE -pie)
  endif()
  install(TARGETS ${name} DESTINATION ${folder})
endfunction()

set(x11_libraries xcb-shm xcb-xkb xcb-xtest xcb Xau Xdmcp deflate jpeg)
hutch_program(hutch host/cli bin STATIC yaml http_parser)
hutch_program(hutch-monitor host/monitor libexec/hutch STATIC yaml http_parser)
hutch_program(hutch-image host/image libexec/hutch DYNAMIC archive curl crypto z yaml http_parser)
hutch_program(hutch-serve host/server libexec/hutch DYNAMIC ssl crypto wslay z yaml http_parser)
hutch_program(hutch-keeper confined/keeper libexec/hutch DYNAMIC wslay m yaml http_parser)
hutch_program(hutch-secrets confined/secrets libexec/hutch DYNAMIC ssl crypto wslay z http_parser)
hutch_program(hutch-resolver confined/resolver libexec/hutch DYNAMIC)
hutch_program(hutch-guest inside/guest libexec/hutch STATIC)
hutch_program(hutch-x11 inside/x11 libexec/hutch STATIC ${x11_libraries})
hutch_program(hutch-nss inside/nss libexec/hutch DYNAMIC)
# It opens the sandbox's NSS, so it cannot be static, but an image need have no jansson.
target_link_options(hutch-nss PRIVATE LINKER:--whole-archive,-l:libjansson.a,--no-whole-archive)

include(packaging/install.cmake)

# Everything under share/ is installed as share/hutch/.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/share share/*)
foreach(asset ${assets})
  configure_file(share/${asset} share/hutch/${asset} COPYONLY)
endforeach()
if(assets)
  install(DIRECTORY share/ DESTINATION share/hutch USE_SOURCE_PERMISSIONS)
endif()

if(HUTCH_TESTS OR HUTCH_FUZZ)
  include(tests/tests.cmake)
endif()
