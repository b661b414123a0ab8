# The SYCL plugin, a project of its own. It holds no device code, so any C++ compiler builds it.
cmake_minimum_required(VERSION 3.25)
project(isthmus_sycl LANGUAGES CXX)
include(../../../cmake/settings.cmake)

if(NOT ISTHMUS_SYCL_ROOT)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} -c
    "from importlib.metadata import files
print(next(f for f in files('intel-sycl-rt') if f.name == 'libsycl.so').locate().resolve().parents[1])"
    OUTPUT_VARIABLE ISTHMUS_SYCL_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(isthmus_sycl MODULE ${sources})
isthmus_unite_folders(isthmus_sycl)
target_include_directories(isthmus_sycl SYSTEM PRIVATE ${ISTHMUS_SYCL_ROOT}/include)
target_compile_definitions(isthmus_sycl PRIVATE
  SYCL_DISABLE_FSYCL_SYCLHPP_WARNING SYCL_DISABLE_IMAGE_ASPECT_WARNING CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(isthmus_sycl PRIVATE
  isthmus_options ${ISTHMUS_SYCL_ROOT}/lib/libsycl.so ${CMAKE_DL_LIBS})
isthmus_embed(isthmus_sycl sycl_dialect dialect.h)

# Intel's wheels put their libraries in the environment's lib folder.
set_target_properties(isthmus_sycl PROPERTIES INSTALL_RPATH "$ORIGIN/../../..")
install(TARGETS isthmus_sycl LIBRARY DESTINATION isthmus_sycl)
install(FILES isthmus_sycl.pth DESTINATION .)
