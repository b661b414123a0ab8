# Makes embedded/<name>.inc for `target`: a string literal of the headers that follow, joined.
# Their #include lines are dropped, so list them in the order in which they need each other.
function(isthmus_embed target name)
  set(joined "")
  foreach(header ${ARGN})
    file(READ ${header} contents)
    string(APPEND joined "${contents}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  endforeach()
  string(REGEX REPLACE "\n#(include|pragma once)[^\n]*" "" joined "${joined}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${name}.inc
    CONTENT "R\"isthmus(@joined@)isthmus\"\n" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR})
endfunction()
