# Programs that know nothing of Plait, run on the UCX drop-in: ours, built against Debian's MPICH,
# Open MPI and UCX, and some of Debian's own. A test whose program is missing says so itself.

find_package(Threads REQUIRED)
find_program(PLAIT_PYTHON python3)
if(NOT PLAIT_PYTHON)
    add_test(NAME interop COMMAND sh -c "echo 'needs python3'; test \"$CI\" != true && exit 77")
    set_tests_properties(interop PROPERTIES SKIP_RETURN_CODE 77)
    return()
endif()

add_library(interop_expect STATIC expect.c)
target_include_directories(interop_expect PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(interop_expect PUBLIC Threads::Threads)

# Builds interop_NAME if the folder of headers and the libraries were found.
function(add_foreign_program name)
    cmake_parse_arguments(PARSE_ARGV 1 the "" HEADERS "LIBRARIES;SOURCES")
    if(NOT "${the_HEADERS};${the_LIBRARIES}" MATCHES "-NOTFOUND")
        add_executable(interop_${name} ${the_SOURCES})
        target_include_directories(interop_${name} SYSTEM PRIVATE ${the_HEADERS})
        target_link_libraries(interop_${name} PRIVATE interop_expect ${the_LIBRARIES})
    endif()
endfunction()

# Debian's plain mpi.h and libmpi.so belong to whichever MPI is the default, so these are exact.
find_path(INTEROP_MPICH_HEADERS mpich/mpi.h)
find_library(INTEROP_MPICH mpich)
find_path(INTEROP_OPENMPI_HEADERS openmpi/shmem.h)
find_library(INTEROP_OPENSHMEM oshmem)
find_library(INTEROP_OPENMPI libmpi.so.40)
find_path(INTEROP_UCX_HEADERS ucp/api/ucp.h)
find_library(INTEROP_UCP ucp)
find_library(INTEROP_UCS ucs)

set(mpi_sources mpi/collectives.c mpi/datatypes.c mpi/main.c mpi/matching.c mpi/modes.c
                mpi/overlap.c mpi/threads.c mpi/windows.c)
add_foreign_program(mpich SOURCES ${mpi_sources}
                    HEADERS ${INTEROP_MPICH_HEADERS}/mpich LIBRARIES ${INTEROP_MPICH})
add_foreign_program(rounds SOURCES rounds.c
                    HEADERS ${INTEROP_MPICH_HEADERS}/mpich LIBRARIES ${INTEROP_MPICH})
add_foreign_program(openmpi SOURCES ${mpi_sources}
                    HEADERS ${INTEROP_OPENMPI_HEADERS}/openmpi LIBRARIES ${INTEROP_OPENMPI})
add_foreign_program(openshmem SOURCES openshmem.c HEADERS ${INTEROP_OPENMPI_HEADERS}/openmpi
                    LIBRARIES ${INTEROP_OPENSHMEM} ${INTEROP_OPENMPI})
# This one is Plait's own, and meets Open MPI through PMIx.
if(PLAIT_PMIX AND PLAIT_PMIX_HEADERS)
    add_foreign_program(pmix SOURCES pmix.c HEADERS ${INTEROP_OPENMPI_HEADERS}/openmpi
                        LIBRARIES ${INTEROP_OPENMPI} plait::plait)
endif()
foreach(side client server)
    add_foreign_program(ucp_${side} SOURCES ucp/${side}.c ucp/side.c
                        HEADERS ${INTEROP_UCX_HEADERS} LIBRARIES ${INTEROP_UCP} ${INTEROP_UCS})
endforeach()

set(environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools:${PROJECT_SOURCE_DIR}/bench
                TEST_BUILD=${PROJECT_BINARY_DIR}
                TEST_DAMAGE=$<TARGET_FILE:damage> TEST_SANITIZE=${PLAIT_SANITIZE})
foreach(name mpi rails openshmem hpcc perftest ucp pmix bench)
    add_test(NAME interop.${name} COMMAND ${PLAIT_PYTHON} -B -m unittest -v test_${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(interop.${name} PROPERTIES ENVIRONMENT "${environment}" LABELS interop
                         SKIP_REGULAR_EXPRESSION "\nOK \\(skipped=" TIMEOUT 900)
endforeach()
