file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(isthmus PRIVATE ${sources})

set(functors ${PROJECT_SOURCE_DIR}/src/kernels)
isthmus_embed(isthmus types ${functors}/types.h)
isthmus_embed(isthmus common
  ${functors}/small_float.h ${functors}/cast.h kernels/arguments.h kernels/common.h)
foreach(family strided tiled transpose generate)
  isthmus_embed(isthmus ${family} kernels/${family}.h)
endforeach()
