/* What a target defines, and what all targets share. A broken rule ends the process by REQUIRE. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "base/bytes.h"
#include "sim/seed.h"

#include <plait/plait.h>
#include <stdlib.h>

/* A target's own. The second calls fuzz_seed for each input that is worth starting from. */
void fuzz_run(struct reader *input);
void fuzz_give_seeds(void);

void fuzz_seed(const void *bytes, size_t size);
/* A seed of one byte that chooses a mode, and these bytes. */
void fuzz_seed_in_mode(unsigned mode, const void *bytes, size_t size);
/* Seeds of random bytes, for a target whose input is a list of steps. */
void fuzz_seed_at_random(size_t count, size_t size);

/* Past its end, the input reads as zeros. */
static inline unsigned next_byte(struct reader *input)
{
    return (unsigned)pl_read(input, 1);
}

/* A copy with no byte to spare, so that a read past its end is caught. The caller frees it. */
uint8_t *exact_copy(const void *bytes, size_t size);
/* The rest of the input as a string, which the caller frees. */
char *rest_as_text(struct reader *input);
/* Gives the address or key at `bytes` the right check, if its stated size is within `limit`. */
void repair_record(uint8_t *bytes, size_t limit);
/* The status is PLAIT_OK, or else PLAIT_ERR_INVALID with a sentence. Returns which. */
bool is_accepted(plait_status status);

#define MUST(call) REQUIRE((call) == PLAIT_OK, "%s fails: %s", #call, plait_last_error())

/* libFuzzer's, and replay.c's. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
