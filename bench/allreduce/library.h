/* What the allreduce benchmark needs of a library. Each sums floats over all ranks of the job, and
 * a call that fails ends the process. */
#ifndef ALLREDUCE_LIBRARY_H
#define ALLREDUCE_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

/* Joins the launcher's job. */
void library_open(size_t *rank, size_t *ranks);
void library_close(void);

void library_sum(const float *input, float *output, size_t count);

/* The same in steps, one sum at a time. The wait is needed only if the test says false. */
void library_start(const float *input, float *output, size_t count);
bool library_test(void);
void library_wait(void);

#endif
