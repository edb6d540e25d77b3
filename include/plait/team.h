/* Teams: ordered groups of workers, which run collectives. Each member has a handle of its own,
 * which belongs to its worker. A member connects to another only when a collective needs that, and
 * takes none of the worker's endpoint numbers for it.
 *
 * Every member starts a team's collectives, schedules and splits in the same order. One that fails
 * after it has started, or is canceled, *breaks* the team on that member: all that it started
 * later, or starts from then on, fails too, and so does whatever another member cannot finish
 * without it. plait_team_shrink then gives the survivors a new team. The exception is a failure
 * after the last message, in copying a result to a device or in making a split's team: only that
 * member's request fails.
 *
 * Nothing waits for a dead member. One that lives and has not yet joined in is waited for: bound
 * that with plait_wait's timeout, and give up with plait_cancel. */
#ifndef PLAIT_TEAM_H
#define PLAIT_TEAM_H

#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_team plait_team;

#define PLAIT_TEAM_MAX 32768

typedef struct plait_team_options {
    size_t struct_size;
    /** The same on every member. Teams with the same members and key are told apart by the order
     *  in which each member opens them, so threads that open teams at once use a key each. */
    uint64_t key;
} plait_team_options;

/** Makes a team without talking to anyone. Every member gives the same addresses in the same order,
 *  its own among them, and a member's rank is its index. They are copied.
 *
 *  There is no `limit`, so each is trusted to have as many bytes as it states. Check one that came
 *  from a peer with plait_address_size first. */
plait_status plait_team_open(plait_worker *worker, const void *const *addresses, unsigned count,
                             const plait_team_options *options, plait_team **team);

/** Gives every member the `size` bytes of each, in `all` by rank. Returns 0, or else it failed. */
typedef int (*plait_exchange)(void *user_data, const void *own, void *all, size_t size);

/** As plait_team_open, but gets the addresses of `count` members by calling `exchange` twice, which
 *  is all that it waits for. PLAIT_ERR_CALLBACK if that fails. */
plait_status plait_team_open_exchange(plait_worker *worker, unsigned count, plait_exchange exchange,
                                      void *user_data, const plait_team_options *options,
                                      plait_team **team);

/** As plait_team_open, for all the processes that a launcher with PMIx has started, such as Open
 *  MPI's mpirun or `srun --mpi=pmix`. Each of them calls this, and gets its rank in the job. It
 *  blocks until they have, without making progress. PMIx then stays open, with its thread, until
 *  the process exits. It may be shared with an MPI, but not with a later program of the same rank.
 *
 *  PLAIT_ERR_UNREACHABLE if there is no such launcher, or Plait was built without PMIx, or cannot
 *  load libpmix.so.2. After PLAIT_ERR_TIMEOUT a thread goes on waiting for the others. Until they
 *  have come, or while another thread is in this call, it returns PLAIT_ERR_BUSY. */
plait_status plait_team_open_pmix(plait_worker *worker, int timeout_ms,
                                  const plait_team_options *options, plait_team **team);

/** A collective. Members that give the same color form a new team, ranked by `order` and then by
 *  their old rank. `*part` is written when the request ends: NULL for a negative color, or after an
 *  error. The new team does not depend on the old one. */
plait_status plait_team_split(plait_team *team, int color, int order, plait_team **part,
                              plait_request *request);

/** Breaks the team, and agrees with its other living members on a new one, in the same order. It
 *  ends once each of them has called this, closed the team or died, and all that stay alive get the
 *  same team. A member that dies meanwhile may be in it: shrink again when a collective fails.
 *  `*survivors` is written when the request ends, and is NULL after an error. A team shrinks once,
 *  and still has to be closed. */
plait_status plait_team_shrink(plait_team *team, plait_team **survivors, plait_request *request);

/** Cancels what is pending on the team and frees it, with its schedules. It waits for nobody, and
 *  collectives that have ended here still end on the others, unless one that began before them is
 *  pending. Closing the worker closes its teams. NULL is ignored. */
void plait_team_close(plait_team *team);

/** These three give 0 for NULL, and the last also for a rank that the team does not have. */
unsigned plait_team_rank(const plait_team *team);
unsigned plait_team_size(const plait_team *team);
plait_id plait_team_member(const plait_team *team, unsigned rank);

#ifdef __cplusplus
}
#endif

#endif
