file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(isthmus PRIVATE ${sources})
