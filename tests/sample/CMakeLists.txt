cmake_minimum_required(VERSION 3.18...4.0)
project(sample LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(core SHARED ${core_sources})
target_include_directories(core PUBLIC core)

if(SKBUILD_SABI_VERSION)
  set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})
endif()
python_add_library(_native MODULE ${stable_abi} WITH_SOABI binding/module.c)
target_link_libraries(_native PRIVATE core)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")

install(TARGETS core _native DESTINATION sample)
