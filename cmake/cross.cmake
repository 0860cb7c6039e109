# The toolchain file of scripts/cross-build: Debian's cross compiler for HUTCH_MACHINE (aarch64 or
# x86_64), with that architecture's packages unpacked in HUTCH_SYSROOT.

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HUTCH_MACHINE HUTCH_SYSROOT)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${HUTCH_MACHINE})
set(CMAKE_C_COMPILER ${HUTCH_MACHINE}-linux-gnu-gcc)
set(CMAKE_SYSROOT ${HUTCH_SYSROOT})

# The compiler would prefer the libc that comes with it, which gets no security updates.
foreach(kind EXE MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-B${HUTCH_SYSROOT}/usr/lib/${HUTCH_MACHINE}-linux-gnu")
endforeach()

# The generators run as the target's programs, so the seccomp filters get its numbers and constants.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${HUTCH_MACHINE} -L ${HUTCH_SYSROOT})
