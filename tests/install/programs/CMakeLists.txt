cmake_minimum_required(VERSION 3.16)
project(job CXX)

find_package(fencepost ${WANTED} REQUIRED)
add_executable(job job.cpp)
target_compile_options(job PRIVATE -Wall -Wextra -Werror)
target_link_libraries(job PRIVATE fencepost::${LIBRARY})
