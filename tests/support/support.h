/* The whole harness, for a test to include.
 *
 * A scenario is one function that several roles run at once, each in a process with its own worker.
 * Over the self transport the roles are threads that share one worker and take turns, so the same
 * function serves every transport. The cmocka process only supervises: it opens no context, ends a
 * scenario at its first failure or at a deadline, and leaves no process behind. Waits inside a
 * scenario therefore need no timeouts of their own. Tests of layouts, accesses and connections also
 * include shape.h, target.h or connection.h.
 *
 *     test_api_protocols SETUP [PATTERN]      runs the scenarios whose names fit the pattern */
#ifndef SUPPORT_SUPPORT_H
#define SUPPORT_SUPPORT_H

#include "support/check.h"
#include "support/meeting.h"
#include "support/network.h"
#include "support/observe.h"
#include "support/payload.h"
#include "support/role.h"
#include "support/scenario.h"
#include "support/setup.h"
#include "support/transfer.h"

#endif
