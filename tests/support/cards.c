/* Reading Soft-RoCE's counters from sysfs. */
#include "support/cards.h"

#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint64_t cards_counter(const char *name)
{
    uint64_t sum = 0;
    for (unsigned card = 0;; card++) {
        char text[128];
        snprintf(text, sizeof text, "/sys/class/infiniband/rxe%u/ports/1/hw_counters/%s", card,
                 name);
        FILE *file = fopen(text, "re");
        if (!file && card == 0)
            skip_because("there is no Soft-RoCE card; run this in tests/verbs/rxe-vm");
        if (!file)
            return sum;
        assert_non_null(fgets(text, sizeof text, file));
        assert_int_equal(fclose(file), 0);
        sum += strtoull(text, NULL, 10);
    }
}

void await_cards_counter(const char *name, uint64_t value)
{
    while (cards_counter(name) < value)
        usleep(5000);
}
