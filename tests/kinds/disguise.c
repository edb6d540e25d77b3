/* Linked between a test program and the library, it turns the program's buffers into the chosen
 * kind's. The words in TEST_KIND say which:
 *
 *     sources   those of sends and puts, and collectives' inputs
 *     sinks     those of receives and gets, and collectives' outputs
 *     regions   registered memory, unless it is given the right to atomics
 *     some      only half of these, by their sizes
 *     stated    their kind is stated, and detection is left off
 *     relayed   the fixture goes through relay.c, as every other kind does
 *     dma-buf   cards can register the fixture's memory (dma_buf.c)
 *     virtual   time is, so no thread can ring an alarm */
#include "choice.h"
#include "fixture.h"

#include "base/hash.h"

#include <plait/plait.h>
#include <pthread.h>
#include <stdlib.h>

/* The linker gives these names. NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(plait_context_open);
WRAPPED(plait_tag_send);
WRAPPED(plait_tag_send_sync);
WRAPPED(plait_tag_receive);
WRAPPED(plait_message_receive);
WRAPPED(plait_am_send);
WRAPPED(plait_am_send_flagged);
WRAPPED(plait_am_receive);
WRAPPED(plait_stream_send);
WRAPPED(plait_stream_receive);
WRAPPED(plait_stream_receive_all);
WRAPPED(plait_put);
WRAPPED(plait_put_signal);
WRAPPED(plait_put_list);
WRAPPED(plait_get);
WRAPPED(plait_get_list);
WRAPPED(plait_region_register);
WRAPPED(plait_collective_start);

/* Nothing tells when its operation ends, so it is kept. */
struct kept_layout {
    struct kept_layout *next;
    plait_layout layout;
    struct iovec iov[];
};

static struct kept_layout *_Atomic kept;
static bool sources, sinks, regions, some;
static plait_memory stated;

static void open_kind(void)
{
    sources = choice_has("sources");
    sinks = choice_has("sinks");
    regions = choice_has("regions");
    some = choice_has("some");
    if (!sources && !sinks && !regions)
        abort();
    bool relayed = !fixture_is_chosen() || choice_has("relayed");
    /* Scenarios count on the lane's thresholds. */
    fixture.kind.eager_max = SIZE_MAX;
    fixture.has_no_alarm = choice_has("virtual");
    plait_memory memory = relayed ? relay_open() : chosen_kind()->memory;
    stated = choice_has("stated") ? memory : PLAIT_MEMORY_UNSTATED;
    fixture.undetectable = choice_has("stated");
}

static bool moves(bool wanted, size_t size)
{
    return wanted && (!some || pl_hash(size) & 1);
}

static plait_buffer disguise_layout(const plait_layout *layout)
{
    size_t count = layout->kind == PLAIT_LAYOUT_IOV ? layout->count : 0;
    struct kept_layout *copy = malloc(sizeof *copy + count * sizeof *copy->iov);
    if (!copy)
        abort();
    copy->next = atomic_exchange(&kept, copy);
    copy->layout = *layout;
    copy->layout.base = disguise(layout->base);
    copy->layout.iov = copy->iov;
    copy->layout.memory = stated;
    for (size_t i = 0; i < count; i++)
        copy->iov[i] = (struct iovec){disguise(layout->iov[i].iov_base), layout->iov[i].iov_len};
    return plait_laid_out(&copy->layout);
}

/* What is not a sound buffer is left for the library to refuse. */
static plait_buffer move(plait_buffer buffer, bool wanted)
{
    const plait_layout *layout = buffer.data;
    if (buffer.size < (size_t)1 << PLAIT_BUFFER_MEMORY_SHIFT && moves(wanted, buffer.size))
        return plait_bytes_in(stated, disguise(buffer.data), buffer.size);
    if (buffer.size != PLAIT_BUFFER_LAID_OUT || !layout || layout->struct_size != sizeof *layout ||
        !moves(wanted, layout->count))
        return buffer;
    return layout->kind == PLAIT_LAYOUT_STRIDED || (layout->kind == PLAIT_LAYOUT_IOV && layout->iov)
               ? disguise_layout(layout)
               : buffer;
}

plait_status __wrap_plait_context_open(const plait_context_options *options,
                                       plait_context **context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_kind);
    return __real_plait_context_open(options, context);
}

plait_status __wrap_plait_region_register(plait_context *context, void *data, size_t size,
                                          const plait_region_options *options,
                                          plait_region **region)
{
    plait_region_options own =
        options ? *options : (plait_region_options){.struct_size = sizeof own};
    if (!moves(regions, size) || own.rights & PLAIT_RIGHT_ATOMIC)
        return __real_plait_region_register(context, data, size, options, region);
    own.memory = stated;
    return __real_plait_region_register(context, disguise(data), size, &own, region);
}

plait_status __wrap_plait_collective_start(plait_team *team, const plait_collective *collective,
                                           plait_request *request)
{
    plait_collective own = *collective;
    size_t mark = own.count + plait_team_rank(team);
    bool moves_output = moves(sinks, mark);
    if (own.input == own.output ? moves_output : moves(sources, mark + 1)) {
        own.input = disguise(own.input);
        own.input_memory = stated;
    }
    if (moves_output) {
        own.output = disguise(own.output);
        own.output_memory = own.input == own.output && mark % 2 ? PLAIT_MEMORY_UNSTATED : stated;
    }
    return __real_plait_collective_start(team, &own, request);
}

plait_status __wrap_plait_tag_send(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                                   plait_request *request)
{
    return __real_plait_tag_send(endpoint, tag, move(buffer, sources), request);
}

plait_status __wrap_plait_tag_send_sync(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                                        plait_request *request)
{
    return __real_plait_tag_send_sync(endpoint, tag, move(buffer, sources), request);
}

plait_status __wrap_plait_tag_receive(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                                      uint64_t mask, plait_buffer buffer, plait_request *request)
{
    return __real_plait_tag_receive(worker, source, tag, mask, move(buffer, sinks), request);
}

plait_status __wrap_plait_message_receive(plait_worker *worker, plait_message *message,
                                          plait_buffer buffer, plait_request *request)
{
    return __real_plait_message_receive(worker, message, move(buffer, sinks), request);
}

plait_status __wrap_plait_am_send(plait_endpoint *endpoint, unsigned id, const void *header,
                                  size_t header_size, plait_buffer buffer, plait_request *request)
{
    return __real_plait_am_send(endpoint, id, header, header_size, move(buffer, sources), request);
}

plait_status __wrap_plait_am_send_flagged(plait_endpoint *endpoint, unsigned id, const void *header,
                                          size_t header_size, plait_buffer buffer, uint64_t flags,
                                          plait_request *request)
{
    return __real_plait_am_send_flagged(endpoint, id, header, header_size, move(buffer, sources),
                                        flags, request);
}

plait_status __wrap_plait_am_receive(plait_worker *worker, const plait_am *am, plait_buffer buffer,
                                     plait_request *request)
{
    return __real_plait_am_receive(worker, am, move(buffer, sinks), request);
}

plait_status __wrap_plait_stream_send(plait_endpoint *endpoint, plait_buffer buffer,
                                      plait_request *request)
{
    return __real_plait_stream_send(endpoint, move(buffer, sources), request);
}

plait_status __wrap_plait_stream_receive(plait_endpoint *endpoint, plait_buffer buffer,
                                         plait_request *request)
{
    return __real_plait_stream_receive(endpoint, move(buffer, sinks), request);
}

plait_status __wrap_plait_stream_receive_all(plait_endpoint *endpoint, plait_buffer buffer,
                                             plait_request *request)
{
    return __real_plait_stream_receive_all(endpoint, move(buffer, sinks), request);
}

plait_status __wrap_plait_put(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                              plait_buffer buffer, plait_request *request)
{
    return __real_plait_put(endpoint, key, offset, move(buffer, sources), request);
}

plait_status __wrap_plait_put_signal(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                                     plait_buffer buffer, uint64_t tag, plait_request *request)
{
    return __real_plait_put_signal(endpoint, key, offset, move(buffer, sources), tag, request);
}

plait_status __wrap_plait_put_list(plait_endpoint *endpoint, const plait_key *key,
                                   const plait_range *ranges, size_t count, plait_buffer buffer,
                                   plait_request *request)
{
    return __real_plait_put_list(endpoint, key, ranges, count, move(buffer, sources), request);
}

plait_status __wrap_plait_get(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                              plait_buffer buffer, plait_request *request)
{
    return __real_plait_get(endpoint, key, offset, move(buffer, sinks), request);
}

plait_status __wrap_plait_get_list(plait_endpoint *endpoint, const plait_key *key,
                                   const plait_range *ranges, size_t count, plait_buffer buffer,
                                   plait_request *request)
{
    return __real_plait_get_list(endpoint, key, ranges, count, move(buffer, sinks), request);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
