/* A child process sends its parent one tagged message. */
#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GREETING_TAG = 42, TIMEOUT_MS = 10000 };

static void check(int ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "hello: %s\n", why ? why : plait_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    int ends[2]; /* Any channel can carry an address. Here it is a pipe. */
    check(pipe(ends) == 0, "cannot make a pipe");
    pid_t child = fork(); /* Fork first: each process opens a context of its own. */
    check(child >= 0, "cannot fork");
    close(ends[child == 0 ? 1 : 0]);

    plait_context *context;
    plait_worker *worker;
    plait_request request = PLAIT_REQUEST_INIT;
    check(plait_context_open(NULL, &context) == PLAIT_OK, NULL);
    check(plait_worker_open(context, NULL, &worker) == PLAIT_OK, NULL);

    if (child == 0) {
        char address[PLAIT_ADDRESS_MAX];
        plait_endpoint *parent;
        check(read(ends[0], address, sizeof address) > 0, "the parent sent no address");
        check(plait_endpoint_open(worker, address, sizeof address, NULL, &parent) == PLAIT_OK,
              NULL);
        plait_tag_send(parent, GREETING_TAG, plait_bytes("Hello from the child", 20), &request);
        check(plait_wait(worker, &request, TIMEOUT_MS) == PLAIT_OK, NULL);
    } else {
        size_t size;
        const void *address = plait_worker_address(worker, &size);
        check(write(ends[1], address, size) > 0, "cannot send the address");
        char text[64] = "";
        plait_buffer buffer = plait_bytes(text, sizeof text - 1);
        plait_tag_receive(worker, NULL, GREETING_TAG, PLAIT_TAG_EXACT, buffer, &request);
        check(plait_wait(worker, &request, TIMEOUT_MS) == PLAIT_OK, NULL);
        printf("The parent received: %s\n", text);
    }
    check(plait_worker_close(worker, TIMEOUT_MS) == PLAIT_OK, NULL);
    plait_context_close(context);
    int status = 0;
    check(child == 0 || (wait(&status) == child && status == 0), "the child failed");
}
