/* The passes and proofs of admission.h. Their formats are in transport/wire.h. */
#include "link/admission.h"

#include "base/siphash.h"
#include "link/greeting.h"

_Static_assert((int)SECRET_SIZE == SIPHASH_SIZE && PROOF_SIZE == SECRET_SIZE + SIGNATURE_SIZE,
               "a proof is a hash and a signature");

void pl_pass_make(const uint8_t *secret, uint64_t name, uint8_t *pass)
{
    uint8_t bytes[8];
    pl_store(bytes, sizeof bytes, name);
    pl_siphash(secret, bytes, sizeof bytes, pass);
}

static const struct shared_key *key_of(const struct lane *lane)
{
    return &lane->site->inventory->shared_key;
}

static uint8_t *write_subject(uint8_t *at, const struct admission *admission)
{
    return pl_write(pl_write(at, 8, admission->target), 8, admission->name);
}

static uint8_t *write_proof(uint8_t *proof, const struct lane *lane, enum proof_purpose purpose)
{
    const struct admission *admission = &lane->admission;
    const struct shared_key *key = key_of(lane);
    uint8_t claim[CLAIM_SIZE + SECRET_SIZE];
    uint8_t *at = write_subject(pl_write(claim, 1, purpose), admission);
    at = pl_write_bytes(at, admission->nonces, sizeof admission->nonces);
    pl_siphash(admission->pass, claim, CLAIM_SIZE, at);
    memset(pl_write_bytes(proof, at, SECRET_SIZE), 0, SIGNATURE_SIZE);
    if (key->sign)
        key->sign(proof + SECRET_SIZE, claim, sizeof claim, key->bytes);
    return proof + PROOF_SIZE;
}

/* The sentences are for a dialer to read. */
static const char *read_proof(struct reader *reader, const struct lane *lane,
                              enum proof_purpose purpose)
{
    static const uint8_t no_signature[SIGNATURE_SIZE];
    const uint8_t *proof = pl_read_bytes(reader, PROOF_SIZE);
    uint8_t right[PROOF_SIZE];
    if (!proof)
        return pl_greeting_damaged;
    write_proof(right, lane, purpose);
    if (!pl_same_secret(proof, right, SECRET_SIZE))
        return "the secret is wrong; get the peer's address again";
    if (pl_same_secret(proof + SECRET_SIZE, right + SECRET_SIZE, SIGNATURE_SIZE))
        return NULL;
    if (!key_of(lane)->sign)
        return "the peer has no shared key; set PLAIT_AUTH_KEY_FILE on both sides, or on neither";
    return memcmp(proof + SECRET_SIZE, no_signature, SIGNATURE_SIZE) == 0
               ? "the peer requires a shared key; set PLAIT_AUTH_KEY_FILE"
               : "the two sides have different keys in PLAIT_AUTH_KEY_FILE";
}

void pl_pass_veil(const struct lane *lane, uint8_t *pass)
{
    uint8_t veil[PROOF_SIZE];
    write_proof(veil, lane, PROOF_VEIL);
    for (size_t i = 0; i < SECRET_SIZE; i++)
        pass[i] ^= veil[i];
}

/* It is made as a pass is, of a count, so that drawing one cannot fail. */
static void draw_nonce(struct links *links, uint8_t *nonce)
{
    pl_pass_make(links->nonce_key, ++links->nonces, nonce);
}

void pl_admission_knock(struct lane *lane)
{
    struct link *link = lane->link;
    struct admission *admission = &lane->admission;
    *admission = (struct admission){.stage = ADMISSION_NONE};
    if (lane->state == LANE_CALLING && !key_of(lane)->sign) {
        pl_greet_call(lane);
        return;
    }
    if (lane->state != LANE_CALLING) {
        struct address peer = pl_address_view(pl_link_address(link));
        admission->target = peer.worker;
        admission->name = link->call ? pl_link_peer(link) ^ 1 : lane->site->id;
        memcpy(admission->pass, peer.bytes + ADDRESS_SECRET_AT, SECRET_SIZE);
    }
    admission->stage = ADMISSION_KNOCKED;
    draw_nonce(link->links, admission->nonces[0]);
    uint8_t greeting[GREETING_MAX];
    uint8_t *at = write_subject(pl_greeting_write_opening(greeting, GREETING_KNOCK), admission);
    at = pl_write_bytes(at, admission->nonces[0], SECRET_SIZE);
    pl_greet_with(lane, greeting, write_proof(at, lane, PROOF_KNOCK));
}

static const char *read_knock(struct lane *lane, struct reader *reader, enum refusal *refusal)
{
    struct admission *admission = &lane->admission;
    const char *fault = pl_greeting_read_opening(reader);
    if (fault)
        return fault;
    admission->target = pl_read(reader, 8);
    admission->name = pl_read(reader, 8);
    const uint8_t *nonce = pl_read_bytes(reader, SECRET_SIZE);
    if (!nonce)
        return pl_greeting_damaged;
    memcpy(admission->nonces[0], nonce, SECRET_SIZE);
    if (admission->target == lane->site->id) {
        pl_pass_make(pl_lane_links(lane)->address.bytes + ADDRESS_SECRET_AT, admission->name,
                     admission->pass);
    } else if (admission->target) {
        *refusal = REFUSAL_STRANGER;
        return "another worker is at this address";
    } else if (!lane->listener) {
        return pl_greeting_no_listener;
    }
    fault = read_proof(reader, lane, PROOF_KNOCK);
    /* With neither a pass nor a key, it has proven nothing. */
    return fault || admission->target || key_of(lane)->sign ? fault : pl_greeting_out_of_turn;
}

void pl_admission_hear_knock(struct lane *lane, struct reader *reader)
{
    enum refusal refusal = REFUSAL_UNFIT;
    const char *fault = read_knock(lane, reader, &refusal);
    if (fault) {
        pl_greet_refuse(lane, refusal, fault);
        return;
    }
    lane->admission.stage = ADMISSION_CHALLENGED;
    draw_nonce(pl_lane_links(lane), lane->admission.nonces[1]);
    uint8_t greeting[GREETING_MAX] = {GREETING_CHALLENGE};
    uint8_t *at = pl_write(greeting + 1, 2, WIRE_VERSION);
    at = pl_write_bytes(at, lane->admission.nonces[1], SECRET_SIZE);
    pl_greet_with(lane, greeting, write_proof(at, lane, PROOF_CHALLENGE));
    if (!lane->link)
        pl_strangers_add(lane);
}

const char *pl_admission_hear_challenge(struct lane *lane, struct reader *reader)
{
    uint64_t version = pl_read(reader, 2);
    const uint8_t *nonce = pl_read_bytes(reader, SECRET_SIZE);
    if (!nonce)
        return pl_greeting_damaged;
    if (version < WIRE_OLDEST || version > WIRE_VERSION)
        return pl_greeting_no_version;
    memcpy(lane->admission.nonces[1], nonce, SECRET_SIZE);
    if (read_proof(reader, lane, PROOF_CHALLENGE))
        return "what answered there cannot prove that it is the peer";
    lane->admission.stage = ADMISSION_NONE;
    if (lane->state == LANE_CALLING)
        pl_greet_call(lane);
    else
        pl_greet_hello(lane);
    return NULL;
}

uint8_t *pl_admission_prove(const struct lane *lane, uint8_t *at)
{
    return write_proof(at, lane, PROOF_ANSWER);
}

const char *pl_admission_check(struct lane *lane, struct reader *reader, bool is_for_listener)
{
    const struct admission *admission = &lane->admission;
    const char *fault = read_proof(reader, lane, PROOF_ANSWER);
    bool needs_challenge = !is_for_listener || key_of(lane)->sign;
    if (!fault && ((needs_challenge && admission->stage != ADMISSION_CHALLENGED) ||
                   is_for_listener != !admission->target))
        return pl_greeting_out_of_turn;
    return fault;
}
