/* The entry points that libFuzzer calls, and the helpers of fuzz.h. */
#include "fuzz/fuzz.h"

#include "base/hash.h"
#include "memory/record.h"

#include <limits.h>
#include <stdio.h>

static const char *seed_folder; /* without one, a seed is run at once */

/* libFuzzer leaves the arguments that start with two dashes to its target. */
int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
    static const char option[] = "--seeds=";
    /* Settings would change what an input does. */
    clearenv();
    for (int i = 1; i < *argc; i++)
        if (strncmp((*argv)[i], option, strlen(option)) == 0)
            seed_folder = (*argv)[i] + strlen(option);
    if (seed_folder)
        fuzz_give_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct reader input = pl_reader(bytes, size);
    seed_begin(1, tracing);
    fuzz_run(&input);
    return 0;
}

void fuzz_seed(const void *bytes, size_t size)
{
    if (!seed_folder) {
        LLVMFuzzerTestOneInput(bytes, size);
        return;
    }
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, count++);
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0,
            "%s cannot be written", path);
}

void fuzz_seed_in_mode(unsigned mode, const void *bytes, size_t size)
{
    uint8_t *seed = uncleared(1 + size);
    pl_write_bytes(pl_write(seed, 1, mode), bytes, size);
    fuzz_seed(seed, 1 + size);
    free(seed);
}

void fuzz_seed_at_random(size_t count, size_t size)
{
    uint8_t *seed = uncleared(size);
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at < size; at++)
            seed[at] = (uint8_t)pl_hash(1 + i * size + at);
        fuzz_seed(seed, size);
    }
    free(seed);
}

uint8_t *exact_copy(const void *bytes, size_t size)
{
    uint8_t *copy = uncleared(size);
    pl_copy(copy, bytes, size);
    return copy;
}

char *rest_as_text(struct reader *input)
{
    char *text = strndup(input->left ? (const char *)input->at : "", input->left);
    REQUIRE(text, "no memory is left for a text");
    return text;
}

void repair_record(uint8_t *bytes, size_t limit)
{
    size_t size = limit < RECORD_FIELDS ? 0 : pl_record_size(bytes);
    if (size >= RECORD_FIELDS + RECORD_CHECK && size <= limit)
        pl_store(bytes + size - RECORD_CHECK, RECORD_CHECK,
                 pl_hash_bytes(bytes, size - RECORD_CHECK));
}

bool is_accepted(plait_status status)
{
    REQUIRE(status == PLAIT_OK || (status == PLAIT_ERR_INVALID && strchr(plait_last_error(), ' ')),
            "bad input gives '%s': %s", plait_status_text(status), plait_last_error());
    return status == PLAIT_OK;
}
