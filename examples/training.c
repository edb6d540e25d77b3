/* A data-parallel job that loses a rank and finishes. Four processes fit a line to points by
 * gradient descent: each takes a share of the points, and an allreduce sums their gradients. One is
 * killed on the way, and the others shrink their team and share its points out. */
#include "check.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS = 4, POINTS = 10000, STEPS = 200, VICTIM = 2, FATAL_STEP = 20 };

struct model {
    double slope, offset;
    int64_t step;
};

static plait_worker *worker;
static plait_team *team;
static plait_request request = PLAIT_REQUEST_INIT;

/* Whether the collective succeeded. A death is an error, and not something to wait out. */
static bool finish(void)
{
    plait_status status = plait_wait(worker, &request, TIMEOUT_MS);
    require(status != PLAIT_PENDING, plait_last_error());
    return status == PLAIT_OK;
}

/* The points lie around y = 3x + 2. Which are this rank's follows from the team as it is now. */
static bool take_step(struct model *model)
{
    double gradient[2] = {0, 0};
    for (unsigned i = plait_team_rank(team); i < POINTS; i += plait_team_size(team)) {
        double x = 2.0 * i / POINTS - 1;
        double y = 3 * x + 2 + (i % 2 ? 0.1 : -0.1);
        double error = model->slope * x + model->offset - y;
        gradient[0] += error * x / POINTS;
        gradient[1] += error / POINTS;
    }
    plait_allreduce(team, gradient, gradient, 2, PLAIT_DOUBLE, PLAIT_OP_SUM, &request);
    if (!finish())
        return false;
    model->slope -= 0.5 * gradient[0];
    model->offset -= 0.5 * gradient[1];
    model->step++;
    return true;
}

/* A collective can end well on one survivor and fail on another, so they may be a step apart. They
 * all go on from the first one's model. If that fails too, another rank has died. */
static void recover(struct model *model)
{
    struct model first;
    do {
        plait_team *survivors;
        plait_team_shrink(team, &survivors, &request);
        require(finish(), plait_request_error(&request));
        plait_team_close(team);
        team = survivors;
        first = *model;
        plait_broadcast(team, &first, sizeof first, 0, &request);
    } while (!finish());
    *model = first;
    if (plait_team_rank(team) == 0)
        printf("A rank is lost, and %u go on from step %d.\n", plait_team_size(team),
               (int)model->step);
}

/* Every process writes its address into every pipe, and so reads them all from its own. Under
 * mpirun or srun, plait_team_open_pmix would do all of this. */
static void join(int pipes[RANKS][2], unsigned own)
{
    struct letter {
        unsigned rank;
        char address[PLAIT_ADDRESS_MAX];
    } letters[RANKS] = {{.rank = own}};
    size_t size;
    const void *address = plait_worker_address(worker, &size);
    memcpy(letters[0].address, address, size);
    for (unsigned i = 0; i < RANKS; i++) {
        require(write(pipes[i][1], letters, sizeof *letters) > 0, "cannot send the address");
        close(pipes[i][1]);
    }
    const void *addresses[RANKS];
    for (struct letter *letter = letters; letter < letters + RANKS; letter++) {
        require(read(pipes[own][0], letter, sizeof *letter) > 0, "a rank sent no address");
        addresses[letter->rank] = letter->address;
    }
    check(plait_team_open(worker, addresses, RANKS, NULL, &team));
}

static void be_rank(int pipes[RANKS][2], unsigned rank)
{
    plait_context *context;
    check(plait_context_open(NULL, &context));
    check(plait_worker_open(context, NULL, &worker));
    join(pipes, rank);
    struct model model = {0};
    while (model.step < STEPS) {
        if (rank == VICTIM && model.step == FATAL_STEP)
            raise(SIGKILL);
        if (!take_step(&model))
            recover(&model);
    }
    if (plait_team_rank(team) == 0)
        printf("%u ranks have finished %d steps: y = %.3f x + %.3f\n", plait_team_size(team), STEPS,
               model.slope, model.offset);
    check(plait_worker_close(worker, TIMEOUT_MS));
    plait_context_close(context);
}

int main(void)
{
    int pipes[RANKS][2];
    for (unsigned i = 0; i < RANKS; i++)
        require(pipe(pipes[i]) == 0, "cannot make a pipe");
    for (unsigned rank = 0; rank < RANKS; rank++) {
        pid_t child = fork(); /* Fork first: each process opens a context of its own. */
        require(child >= 0, "cannot fork");
        if (child == 0) {
            be_rank(pipes, rank);
            return EXIT_SUCCESS;
        }
    }
    for (unsigned i = 0; i < RANKS; i++)
        close(pipes[i][1]);
    unsigned finished = 0;
    for (int status; wait(&status) > 0;)
        finished += status == 0;
    require(finished == RANKS - 1, "a survivor has failed");
}
