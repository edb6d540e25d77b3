/* Two of the guest's cards, each with a queue pair that is joined to itself and reads through pins.
 */
#ifndef PLAIT_TESTS_VERBS_READER_H
#define PLAIT_TESTS_VERBS_READER_H

#include "../unit/unit.h"

#include "transport/pin.h"
#include "transport/verbs/card.h"

struct reader_context {
    struct inventory inventory;
    struct site site;
    size_t card_count; /* 0 while it is closed */
    struct card_reader {
        const struct card *card;
        struct ibv_cq *completions;
        struct ibv_qp *pair;
    } readers[CARDS_MAX];
    uint8_t *landing;
    struct pin *landing_pin;
};

/* `setting` may be NULL. On-demand paging is off. */
void reader_open(struct reader_context *context, const char *setting);
void reader_close(struct reader_context *context);

/* Whether each card reads, through the pin, the bytes that are at `data`: up to 64 KiB. */
bool reader_sees(struct reader_context *context, const struct pin *pin, const uint8_t *data,
                 size_t size);
/* Whether each card refuses the keys. None can read after that. */
bool reader_is_refused(struct reader_context *context, const struct pin *keys, const uint8_t *data);

#endif
