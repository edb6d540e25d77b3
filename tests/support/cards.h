/* What the RDMA cards of rxe-vm's guest have counted themselves. */
#ifndef SUPPORT_CARDS_H
#define SUPPORT_CARDS_H

#include <stdint.h>

/* The most payload in one packet. */
enum { CARD_MTU = 4096 };

/* The sum over all cards of a hardware counter, such as rcvd_pkts. It may be a few ms old. */
uint64_t cards_counter(const char *name);

/* Makes no Plait call, and returns once that sum is at least this. */
void await_cards_counter(const char *name, uint64_t value);

#endif
