cmake_minimum_required(VERSION 3.16)
project(gpu_offload CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(Threads REQUIRED)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS native/*.cpp)
add_library(gpu_offload MODULE ${SOURCES})
set_target_properties(gpu_offload PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(gpu_offload PRIVATE native)
# Both are bundled dependencies, so they lie here in an installed package too.
target_include_directories(gpu_offload SYSTEM PRIVATE
  node_modules/node-api-headers/include node_modules/node-addon-api)
target_compile_definitions(gpu_offload PRIVATE
  NAPI_VERSION=8
  NAPI_CPP_EXCEPTIONS
  # A worker that is being terminated refuses new exceptions; that must not abort the process.
  NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_compile_options(gpu_offload PRIVATE -Wall -Wextra)
# A newer compiler's new warning must not break a user's build, so only our own CI makes warnings fatal.
if(DEFINED ENV{GPU_OFFLOAD_WERROR})
  target_compile_options(gpu_offload PRIVATE -Werror)
endif()
target_link_libraries(gpu_offload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Node unloads an addon when the last worker using it ends, but our threads live on.
  target_link_options(gpu_offload PRIVATE "LINKER:-z,nodelete")
endif()

option(PORTABLE "Carry a private C++ library, so that the machine's may be of any age" OFF)
if(PORTABLE)
  # An exported template instance could be replaced by that of Node's own C++ library, so only Node-API's are.
  set(EXPORTS ${CMAKE_BINARY_DIR}/exports.map)
  file(WRITE ${EXPORTS} "{ global: napi_*; node_api_*; local: *; };")
  target_link_options(gpu_offload PRIVATE -static-libstdc++ -s "LINKER:--version-script=${EXPORTS}")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # The specs file of conda-forge's GCC adds its own folder to the run-time search path. The built-in ones do not.
    set(SPECS ${CMAKE_BINARY_DIR}/built-in.specs)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs OUTPUT_FILE ${SPECS})
    target_link_options(gpu_offload PRIVATE -specs=${SPECS})
  endif()
endif()
