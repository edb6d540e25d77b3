/* Whole numbers, as the command line and the control channel spell them. */
#ifndef PERF_NUMBER_H
#define PERF_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* Whether `text` is just a decimal number in the range. Records no failure. */
bool number_parse(const char *text, uint64_t least, uint64_t most, uint64_t *number);

#endif
