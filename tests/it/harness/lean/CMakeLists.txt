cmake_minimum_required(VERSION 3.18...4.0)
project(sample LANGUAGES C)

string(REGEX MATCH "^cpython-3([0-9]+)" soabi_start "${SKBUILD_SOABI}")
set(Python_VERSION_MINOR ${CMAKE_MATCH_1})

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(core SHARED ${core_sources})
target_include_directories(core PUBLIC core)

add_library(_native MODULE binding/module.c)
target_include_directories(_native SYSTEM PRIVATE ${Python_INCLUDE_DIR})
target_link_libraries(_native PRIVATE core)
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .${SKBUILD_SOABI}.so INSTALL_RPATH "$ORIGIN")

# Reading the C library's symbols would take half of each link.
target_link_options(core PRIVATE -nodefaultlibs)
target_link_options(_native PRIVATE -nodefaultlibs)

install(TARGETS core _native DESTINATION sample)
