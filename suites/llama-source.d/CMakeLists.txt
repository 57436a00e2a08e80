# Builds ggml and its test, and nothing else of llama.cpp. LLAMA is the source, and HIP_HEADERS the folder with hip/.
cmake_minimum_required(VERSION 3.24)
project(llama-source C CXX HIP)

# wavelift hipcc brings the HIP library, so ROCm's packages are not needed.
foreach(package hip hipblas rocblas)
    file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}-config.cmake "set(hip_VERSION 6.4)")
endforeach()
add_library(hip::host INTERFACE IMPORTED)
add_library(roc::rocblas INTERFACE IMPORTED)

add_library(hipblas OBJECT hipblas.cpp)
set_target_properties(hipblas PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(hipblas PRIVATE __HIP_PLATFORM_AMD__)
target_compile_options(hipblas PRIVATE -march=native)
target_include_directories(hipblas SYSTEM PRIVATE ${HIP_HEADERS})
add_library(roc::hipblas ALIAS hipblas)

add_subdirectory(${LLAMA}/ggml ggml)

add_executable(test-backend-ops ${LLAMA}/tests/test-backend-ops.cpp)
target_compile_options(test-backend-ops PRIVATE -O1)
target_link_libraries(test-backend-ops ggml)
# Plain clang links this, and does not know where the HIP library is that ggml needs.
target_link_options(test-backend-ops PRIVATE LINKER:--allow-shlib-undefined)
