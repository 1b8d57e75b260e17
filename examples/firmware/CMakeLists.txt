# cmake -B build --toolchain cortex-m4.cmake [-DFLOAT=soft|hard] [-DRNG=hardware|test] && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(firmware C ASM)

set(CIPHER skinny CACHE STRING "A .mask file, or a bundled example")
set(MASKC_FLAGS --order 1 CACHE STRING "More flags for maskc, as a list")
set(FLOAT soft CACHE STRING "soft or hard")
set(RNG hardware CACHE STRING "hardware or test")
find_program(MASKC maskc REQUIRED)

add_compile_options(-mfloat-abi=${FLOAT} -O2 -Wall -Wextra -Werror -ffunction-sections -fdata-sections)
add_link_options(-mfloat-abi=${FLOAT})

set(folder ${CMAKE_CURRENT_BINARY_DIR}/masked)
if(RNG STREQUAL "test")
    set(generator maskc_insecure_test_rng.c)
    add_compile_definitions(TEST_RNG)
else()
    set(generator maskc_stm32f4_rng.c)
endif()
set(sources ${folder}/skinny.c ${folder}/skinny-kernels.S ${folder}/${generator})

# CMake cannot see a change of a file that the cipher uses, so maskc always runs. Its cache makes that quick.
add_custom_target(mask
    COMMAND ${MASKC} compile ${CIPHER} --name skinny ${MASKC_FLAGS}
            --board stm32f405 --rng ${RNG} --require-proof -o ${folder}
    BYPRODUCTS ${sources} ${folder}/skinny.h
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)

add_library(masked STATIC ${sources})
add_dependencies(masked mask)
target_include_directories(masked PUBLIC ${folder})

add_executable(firmware.elf main.c board.c)
target_link_libraries(firmware.elf PRIVATE masked gcc)
target_link_options(firmware.elf PRIVATE
    -nostdlib -T${CMAKE_CURRENT_SOURCE_DIR}/stm32f405.ld -Wl,--gc-sections -Wl,-z,noexecstack)
