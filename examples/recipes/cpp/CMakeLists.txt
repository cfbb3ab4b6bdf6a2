# cmake -B build -DCMAKE_PREFIX_PATH=WHERE_FENCEPOST_IS && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(orders CXX)

find_package(fencepost REQUIRED)

add_executable(service service.cpp)
target_link_libraries(service PRIVATE fencepost::fencepost)

enable_testing()
add_executable(lease_lost_test lease_lost_test.cpp)
target_link_libraries(lease_lost_test PRIVATE fencepost::fencepost)
add_test(NAME lease_lost COMMAND lease_lost_test)
