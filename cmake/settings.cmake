# How all of our C++ is built: the runtime, and the SYCL plugin, which is a project of its own.
option(ISTHMUS_WERROR "Treat warnings as errors" OFF)
include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# One folder, because the runtime looks for its companion libraries beside itself.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# What every target of ours is compiled with. Contraction would make a value depend on the
# instruction set.
add_library(isthmus_options INTERFACE)
cmake_path(SET ISTHMUS_SOURCES NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../src)
target_include_directories(isthmus_options INTERFACE ${ISTHMUS_SOURCES})
target_compile_options(isthmus_options INTERFACE
  -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
  $<$<BOOL:${ISTHMUS_WERROR}>:-Werror>)
