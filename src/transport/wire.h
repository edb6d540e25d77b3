/* Every format that one worker shows another, but for the layout of shared memory, which is in
 * shm/segment.h. Integers are little-endian and unaligned; "name:N" is a field of N bytes. */
#ifndef PLAIT_TRANSPORT_WIRE_H
#define PLAIT_TRANSPORT_WIRE_H

#include "memory/record.h"

/* An address:
 *
 *     version:1  size:2  worker:8  host:8  network:4  secret:16  entry...  check:4
 *     entry = transport:1  size:1  bytes
 *
 * `host` is a hash of the kernel's boot id, and `network` names the network namespace, or is 0 if
 * that is unknown. `check` is the low half of pl_hash_bytes over all before it. Readers skip
 * entries of unknown transports. A self entry is empty, and so is shm's unless the worker has a
 * socket in PLAIT_SHM_DIR: it is then a hash:8 of the directory's device and inode. A TCP entry is
 * port:2, rail:1, then an IP address of 4 or 16 bytes; entries with the same rail belong to one
 * interface. A verbs entry is rail:1  link layer:1  LID:2  GID:16, where the link layer is 0 for
 * InfiniBand, 1 for RoCE v1 and 2 for RoCE v2. */
/* A pool's address is a record whose fields are  count:1  and that many workers' addresses. */
enum { POOL_ADDRESS_VERSION = 65, POOL_ADDRESS_HEAD = 4 };
enum { ADDRESS_VERSION = 1, ADDRESS_SECRET_AT = 23, ADDRESS_HEAD = 39, ADDRESS_ENTRY_MAX = 20 };
/* A call's id has this bit, and no worker's has. */
#define CALL_ID (UINT64_C(1) << 63)
enum { SHM_ENTRY_SIZE = 8 };
enum transport_id {
    TRANSPORT_SELF,
    TRANSPORT_SHM,
    TRANSPORT_TCP,
    TRANSPORT_VERBS,
    TRANSPORT_COUNT
};
/* A rail is an interface's number, or RAIL_CARD plus a card's. RAIL_AUXILIARY is added to that of
 * an interface which only sets up RDMA lanes, and carries no data. */
enum { RAIL_CARD = 64, RAIL_AUXILIARY = 128, RAIL_NONE = 255 };

/* A key is a record like an address, whose constants are in memory/key.h:
 *
 *     version:1  size:2  region:8  secret:8  address:8  length:8  rights:1  entry...  check:4
 *
 * `region` is an id in the owner's context, and `secret` a random number that goes with it. An
 * allocated region has an entry for shm: process:4  descriptor:4  inode:8. That file's first page
 * is a `struct region_page`, and the region's bytes follow. One that cards may reach has an entry
 * for verbs: flags:1, and a key:4 for each of CARDS_MAX cards. Flag 1 is for hardware atomics. */

/* Greetings open and end a lane (docs/wire-protocol.md). Each starts with kind:1, and readers
 * ignore bytes that follow what they know.
 *
 *     KNOCK     opening  subject  nonce:16  proof
 *     CHALLENGE version:2  nonce:16  proof
 *     HELLO     proof  terms  joins:8  lane:4  stream:1  address
 *     WELCOME   terms
 *     REFUSE    refusal:1  a sentence
 *     START     (empty)
 *     FAREWELL  parting:1  acknowledged:8
 *     PING      (empty) makes the kernel find out whether the lane works
 *     CALL      opening  proof  call:8  size:2  private data  address
 *     ACCEPT    rail:1  address
 *     PAIRS     highest lane:4  epoch:8  settled:1  count:1  pair...
 *
 *     opening = magic:4  oldest version:2  newest version:2
 *     subject = target worker:8  name:8                     both 0 for a listener
 *     proof   = hash:16  signature:32
 *     terms   = features:7  full:1  window:4  session:8  rail:1
 *     pair    = lane:4  own rail:1  peer's rail:1  ends:58
 *     ends    = queue pair for messages:4  for bulk:4  first packet number:4  MTU's code:1
 *               reads that it takes at once:1  beacon's address:8  its key:4  verbs entry:20
 *               landing block's address:8  its key:4     both 0 while it has none
 *
 * With H for SipHash-2-4 with 128 bits, and nonces 0 until they have been sent:
 *
 *     pass      = H(the target's secret, name:8)                    0 for a listener
 *     claim     = purpose:1  subject  dialer's nonce:16  acceptor's nonce:16
 *     hash      = H(pass, claim)
 *     signature = HMAC-SHA-256(shared key, claim  hash)             0 if there is no key
 *
 * An address in a greeting has, in place of its secret, the pass with which the other side can dial
 * its worker. In HELLO that is combined by exclusive or with the hash for PROOF_VEIL. */
enum proof_purpose { PROOF_KNOCK = 1, PROOF_CHALLENGE, PROOF_ANSWER, PROOF_VEIL };
enum { SECRET_SIZE = 16, CLAIM_SIZE = 17 + 2 * SECRET_SIZE, PROOF_SIZE = 48 };
enum greeting_kind {
    GREETING_HELLO = 1,
    GREETING_WELCOME,
    GREETING_REFUSE,
    GREETING_START,
    GREETING_FAREWELL,
    GREETING_PING,
    GREETING_CALL,
    GREETING_ACCEPT,
    GREETING_PAIRS,
    GREETING_KNOCK,
    GREETING_CHALLENGE
};
enum refusal {
    REFUSAL_UNFIT = 1, /* dialing this way is of no use; so is any refusal unknown here */
    REFUSAL_STRANGER,  /* another worker is at this address */
    REFUSAL_GONE,      /* the session or the call has ended */
    REFUSAL_TWIN,      /* there is such a lane already */
    REFUSAL_LATER,
    REFUSAL_REJECTED
};
enum parting {
    PARTING_NONE,
    PARTING_WORKER_CLOSED,
    PARTING_CALL_CLOSED,
    PARTING_LINK_ENDED /* it has retired or failed */
};
enum { WIRE_MAGIC = 0x74696c70, WIRE_OLDEST = 1, WIRE_VERSION = 1, GREETING_MAX = 2176 };
enum { PAIR_LANDING_AT = 46, PAIR_ENDS_SIZE = 58, WIRE_FEATURES = 0, STREAMS_MAX = 8 };

/* A landing block is a ring of slots. Immediate data is in network order, and its counts wrap:
 *
 *     write's number:2  writes that this side has taken out of its own block:2
 *
 * Writes are numbered from 0, and go to the slot of their number modulo LANDING_SLOTS. In a send's
 * immediate data the number is 0. */
enum { LANDING_SLOTS = 64, LANDING_SLOT_BYTES = 192 };

/* Frames are the channel's unit, delivered once and in order.
 *
 *     size:4  type:4  word:8  body of `size` bytes
 *
 *     type          word        body
 *     INLINE        service's   head  data
 *     EAGER         service's   head  data
 *     FIRST         service's   size:8  offer:8  head  data    `offer` is 0 unless synchronous
 *     ANNOUNCE      service's   size:8  offer:8  place:8  epoch:8  head
 *     FRAGMENT      offset      data                      continues the latest FIRST
 *     WITHDRAW      offer       (empty)                   0 names the unfinished FIRST
 *     CANCEL        offer       (empty)                   asks to drop it, unless it has matched
 *     DECLINE       offer       (empty)                   it has been dropped
 *     FETCH         offer       size:8  fetch:8  place:8  ticket:8
 *     REFETCH       offer       (offset:8  size:8)...     what the receiver still lacks
 *     CHUNK         fetch       offset:8  data
 *     DONE          offer       (empty)
 *     SEAL          fetch       (empty)                   answers the DONE for lent chunks
 *     LOAN          fetch       offset:8  size:8  loan:8  place:8  a key or a handle
 *     RETURN        loan        (empty)                   its memory may be used again
 *     SPURN         offer       (empty)                   its handle is of no use; for 0, no key is
 *     RETIRE        step        (empty)
 *     RANGES        index       (offset:8  size:8)...     part of the list for the next access
 *     GET           serial      aim  size:8
 *     ATOMIC        serial      aim  operand:8  expected:8     `serial` is 0 unless it fetches
 *     DENIED        serial      (empty)                   in place of an answer, or of its rest
 *     REFUSED       origin      (empty)                   an access that has no answer was refused
 *     FLUSH         position    (empty)
 *     FLUSHED       position    (empty)                   all before that FLUSH has been handled
 *     LOST          lane        (empty)                   nothing more is sent on it
 *     FULL          1 or 0      (empty)                   messages are to wait with their sender
 *     PART          team        part  data                a message of a collective
 *     PART_OFFER    team        part  size:8  offer:8  place:8  epoch:8
 *     STANDING      team        started:8  awaited:8  broken:8  culprit:8  freed:4  cause:1
 *                               flags:1  survivors
 *
 *     part = collective:4  index:4  signature:4  freed:4    see docs/wire-protocol.md
 *
 * The first four are the forms of a message, and each service has its own four types:
 *
 *     TAG     the word is the tag
 *     AM      id:2  head's size:2  endpoint's number:4; the head is the user's header. The
 *             size's top bit is no part of it, and says that a UCP program wants a reply.
 *     STREAM  endpoint's number:4  mark:4; a mark is an INLINE without data
 *     PUT     the word is the signal's tag; the head is an aim. DECLINE refuses an ANNOUNCE.
 *     ANSWER  the word is the serial of a GET or an ATOMIC. It is one ANNOUNCE, or whole frames
 *             that add up, and may come between another message's fragments.
 *
 *     aim = region:8  secret:8  offset:8  origin:4  flags:2  atomic's kind:1  atomic's size:1
 *
 * `origin` names the initiator's next flush. Serials rise, and are answered in order.
 *
 * `offer` and `fetch` are ids with generations. `place`, `epoch` and `ticket` serve direct copies
 * and are 0 on other lanes, as is the `place` of a buffer that is not contiguous; a FETCH without a
 * ticket asks for chunks. On a network, a FETCH whose `place` is 1 takes them as packets, in any
 * order; otherwise they are frames.
 *
 * Between local peers, the `place` of a FETCH without a ticket is the plait_memory of a device's
 * buffer, or else 0. If either buffer is a device's, chunks may be LOANs, which are sealed. Their
 * bytes lie at `place` in the region that the key opens; or, if `loan` is 0, are all of the data,
 * behind a handle of the buffers' kind.
 *
 * Between cards, `place` is an address, and KEYS_SIZE bytes end the frame: a key:4 for each of its
 * sender's cards. With an ANNOUNCE that has them, the receiver may read the data. One that has only
 * an `epoch` offers to write it: to the place in a FETCH whose `ticket` is the receiver's epoch.
 * SEAL then says that it is there. */
enum service {
    SERVICE_TAG,
    SERVICE_AM,
    SERVICE_STREAM,
    SERVICE_PUT,
    SERVICE_ANSWER,
    SERVICE_COUNT
};

enum form { FORM_INLINE, FORM_EAGER, FORM_FIRST, FORM_ANNOUNCE, FORM_COUNT };
enum stream_mark {
    MARK_NONE,
    MARK_END,
    MARK_BREAK, /* the end, after an abort */
    MARK_HOLE   /* a send has failed here */
};
enum frame_type {
    FRAME_MESSAGE = 1, /* plus FORM_COUNT times the service, plus the form */
    FRAME_FRAGMENT = FRAME_MESSAGE + SERVICE_COUNT * FORM_COUNT,
    FRAME_WITHDRAW,
    FRAME_CANCEL,
    FRAME_DECLINE,
    FRAME_FETCH,
    FRAME_CHUNK,
    FRAME_DONE,
    FRAME_SEAL,
    FRAME_RETIRE,
    FRAME_RANGES,
    FRAME_GET,
    FRAME_ATOMIC,
    FRAME_DENIED,
    FRAME_REFUSED,
    FRAME_FLUSH,
    FRAME_FLUSHED,
    FRAME_LOST,
    FRAME_REFETCH,
    FRAME_PART,
    FRAME_PART_OFFER,
    FRAME_STANDING,
    FRAME_LOAN,
    FRAME_RETURN,
    FRAME_SPURN,
    FRAME_FULL,
    FRAME_TYPE_COUNT
};

static inline enum frame_type pl_message_type(enum service service, enum form form)
{
    return (enum frame_type)(FRAME_MESSAGE + FORM_COUNT * service + form);
}

enum { AIM_LISTED = 1, AIM_SIGNALS = 2 };
enum { AIM_SIZE = 32, GET_SIZE = AIM_SIZE + 8, ATOMIC_SIZE = AIM_SIZE + 16, RANGE_SIZE = 16 };

/* Each member of a team has room for this much of another's PART and PART_OFFER frames. */
enum { LANDING_BYTES = 96 * 1024, PART_HEAD = 16, PART_MAX = 32 * 1024 };
enum { STANDING_SIZE = 38, STANDING_COURTS = 1, STANDING_LEFT = 2, STANDING_CLOSED = 4 };

/* Added to a LOST lane's id if it had no fault, and was given up to take a buffer back. */
#define LOST_REVOKED (1ULL << 32)

enum retire_step { RETIRE_PROPOSE = 1, RETIRE_AGREE, RETIRE_DECLINE };
enum {
    FRAME_HEADER = 16,
    FIRST_HEADER = 16,
    ANNOUNCE_SIZE = 32,
    KEYS_SIZE = 4 * CARDS_MAX,
    ANNOUNCE_MAX = ANNOUNCE_SIZE + KEYS_SIZE, /* without its head */
    FETCH_SIZE = 32,
    CHUNK_HEADER = 8,
    LOAN_HEADER = 32,
    HOLES_MAX = 256,
    /* What a frame's body may hold besides the lane's largest payload. */
    FRAME_EXTRA_MAX = 48
};

/* Packets are what a network lane carries.
 *
 *     size:4  kind:2  flags:2  acknowledged:8  credit:8  position:8  fetch:8  body of `size` bytes
 *
 * The channel's sequence numbers count bytes of frames. `acknowledged` is the number that the
 * packet's sender needs next, and `credit` the number up to which it may be sent to.
 *
 *     GREETING  the body is a greeting; the other fields are 0
 *     FRAMES    whole frames, or none, starting at sequence number `position`
 *     CHUNK     data for `fetch` at offset `position`, outside the sequence */
enum packet_kind { PACKET_GREETING = 1, PACKET_FRAMES, PACKET_CHUNK };
enum {
    PACKET_WANTS_ACK = 1,
    PACKET_LENT = 2 /* a chunk that counts only once its transfer has been sealed */
};
/* A chunk holds up the frames behind it while it is sent, 0.8 ms at 10 Gb/s. Chunks of a quarter of
 * this size cost a tenth of the bandwidth. */
enum { PACKET_HEADER = 40, PACKET_FRAMES_MAX = 66 * 1024, PACKET_CHUNK_MAX = 1024 * 1024 };

#endif
