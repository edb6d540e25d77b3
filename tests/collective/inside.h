/* What the test of the operations takes from inside the library. */
#ifndef TESTS_COLLECTIVE_INSIDE_H
#define TESTS_COLLECTIVE_INSIDE_H

#include <plait/plait.h>
#include <stdbool.h>

/* Every schedule that is built must see this many hosts. */
extern unsigned expected_hosts;

/* By more than two members or leaders, for each kind of collective that has it. */
void assert_every_algorithm_was_reached(bool in_two_levels);

plait_reducer kernel_for(plait_type type, plait_operator op);

#endif
