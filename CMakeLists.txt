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

# Each folder of src/ is a static library. It may call only the libraries named after it here.
function(hutch_library name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
  endif()
endfunction()

# The build folder is laid out like an install, so that programs find each other in both.
function(hutch_program name library folder linkage)
  if(NOT EXISTS ${CMAKE_SOURCE_DIR}/src/${library}/main.c)
    return()
  endif()
  add_executable(${name} src/${library}/main.c)
  target_link_libraries(${name} PRIVATE ${library})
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

hutch_library(base jansson nettle)
hutch_library(io base event_core)
hutch_library(http io http_parser nettle)
hutch_library(tree base)
hutch_library(isolation base)
include(src/isolation/generated.cmake)
hutch_library(guest io isolation tree)
hutch_library(x11 io xcb-shm xcb-xkb xcb-xtest xcb Xau Xdmcp deflate jpeg)
hutch_library(catalog base)
hutch_library(placement io catalog isolation)
hutch_library(far placement guest)
hutch_library(egress http)
hutch_library(tls io)
hutch_library(secrets egress tls)
hutch_library(nss base)
hutch_library(recipe secrets tree yaml)
hutch_library(api placement egress secrets recipe)
# wslay has no static archive, so the users of http/websocket.h link it, and the CLI does not.
hutch_library(gateway http placement wslay)
hutch_library(computer api http placement tree wslay m)
hutch_library(keeper api egress gateway computer)
hutch_library(mcp api)
hutch_library(front api)
hutch_library(repo front)
hutch_library(cli repo mcp tree)
hutch_library(server front mcp gateway wslay z)
hutch_library(image front archive curl crypto tree z)

hutch_program(hutch cli bin STATIC)
hutch_program(hutch-keeper keeper libexec/hutch DYNAMIC)
hutch_program(hutch-guest guest libexec/hutch STATIC)
target_link_libraries(hutch-guest PRIVATE far)
hutch_program(hutch-x11 x11 libexec/hutch STATIC)
hutch_program(hutch-image image libexec/hutch DYNAMIC)
hutch_program(hutch-serve server libexec/hutch DYNAMIC)
hutch_program(hutch-nss nss libexec/hutch DYNAMIC)
# It opens the sandbox's NSS, so it cannot be static, but an image need have no jansson.
target_link_options(hutch-nss PRIVATE LINKER:--whole-archive,-l:libjansson.a,--no-whole-archive)

# Only this module links OpenSSL, and only a keeper that has a secret opens it.
add_library(hutch-tls MODULE src/tls/openssl/certificates.c src/tls/openssl/module.c)
target_compile_options(hutch-tls PRIVATE -fPIC)
target_link_libraries(hutch-tls PRIVATE ssl crypto)
set_target_properties(hutch-tls PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/libexec/hutch)
install(TARGETS hutch-tls DESTINATION libexec/hutch)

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
