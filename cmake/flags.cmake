# Warnings, hardening and sanitizers. docs/security.md lists the hardening.

add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wwrite-strings -Wstrict-prototypes -Wmissing-prototypes
  -Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-nonliteral
  -ffunction-sections -fdata-sections -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=)
add_link_options(LINKER:--gc-sections,--as-needed)
if(HUTCH_WERROR)
  add_compile_options(-Werror)
endif()

add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection=full)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_compile_options(-mbranch-protection=standard)
endif()

if(HUTCH_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
else()
  # These make mistakes harmless, and so would hide them from the sanitizers.
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
    -fno-strict-overflow -fno-strict-aliasing -fno-delete-null-pointer-checks)
endif()

if(HUTCH_FUZZ)
  # clang 14 calls a variable unused if only its cleanup attribute reads it.
  add_compile_options(-fsanitize=fuzzer-no-link -Wno-unused-variable)
endif()
