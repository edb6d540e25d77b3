/* Sets and prints the values in a store_server, in the order of its arguments.
 *
 *     store_client 127.0.0.1:4000 color=red color size */
#include "check.h"
#include "store.h"

#include <unistd.h>

/* An entry stays torn for as long as the server is kept off its CPU in the middle of a write. */
enum { READS_MAX = TIMEOUT_MS, REREAD_PAUSE_US = 1000 };

struct client {
    plait_worker *worker;
    plait_endpoint *server;
    plait_key *table;
    plait_request request;
};

static void finish(struct client *client)
{
    check(plait_wait(client->worker, &client->request, TIMEOUT_MS));
}

static void receive(struct client *client, uint64_t tag, void *data, size_t size)
{
    plait_tag_receive(client->worker, client->server, tag, PLAIT_TAG_EXACT, plait_bytes(data, size),
                      &client->request);
    finish(client);
}

static void read_entry(struct client *client, size_t index, struct entry *entry)
{
    for (int reads = 1;; reads++) {
        plait_get(client->server, client->table, index * sizeof *entry,
                  plait_bytes(entry, sizeof *entry), &client->request);
        finish(client);
        if (entry->checksum == checksum(entry))
            return;
        require(reads < READS_MAX, "an entry stays torn: the server has stopped while writing it");
        usleep(REREAD_PAUSE_US);
    }
}

static void print(struct client *client, const struct entry *wanted)
{
    struct entry entry = {0};
    for (size_t step = 0; step < STORE_ENTRIES; step++) {
        read_entry(client, position(wanted, step), &entry);
        if (ends_search(&entry, wanted))
            break;
    }
    if (memcmp(entry.name, wanted->name, sizeof entry.name) == 0)
        printf("%s=%.*s\n", wanted->name, (int)sizeof entry.value, entry.value);
    else
        printf("%s is not set\n", wanted->name);
}

static void set(struct client *client, struct entry *entry, const char *value)
{
    size_t length = strlen(value);
    require(length < sizeof entry->value, "a value has at most 215 bytes");
    memcpy(entry->value, value, length + 1);
    plait_am_send(client->server, STORE_SET, entry, sizeof *entry, plait_bytes(NULL, 0),
                  &client->request);
    finish(client);
    uint8_t stored = 0;
    receive(client, TAG_STORED, &stored, sizeof stored);
    require(stored, "the store is full");
}

static void obey(struct client *client, const char *argument)
{
    struct entry entry = {0};
    size_t length = strcspn(argument, "=");
    require(length > 0 && length < sizeof entry.name, "a name has 1 to 31 bytes");
    memcpy(entry.name, argument, length);
    if (argument[length] == '=')
        set(client, &entry, argument + length + 1);
    else
        print(client, &entry);
}

int main(int count, char **arguments)
{
    require(count > 2, "usage: store_client HOST:PORT NAME[=VALUE]...");
    plait_context *context;
    struct client client = {.request = PLAIT_REQUEST_INIT};
    check(plait_context_open(NULL, &context));
    check(plait_worker_open(context, NULL, &client.worker));
    check(plait_endpoint_connect(client.worker, arguments[1], NULL, 0, NULL, &client.server));

    char packed[PLAIT_KEY_MAX] = {0};
    receive(&client, TAG_KEY, packed, sizeof packed);
    check(plait_key_open(client.server, packed, sizeof packed, &client.table));

    for (int i = 2; i < count; i++)
        obey(&client, arguments[i]);

    plait_key_close(client.table);
    check(plait_worker_close(client.worker, TIMEOUT_MS));
    check(plait_context_close(context));
}
