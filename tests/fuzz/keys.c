/* Keys. One that is accepted is opened, and used for every kind of access: through the rogue's
 * worker, or by mapping a file. An input is a mode, the detail of the accesses, and a key. */
#include "fuzz/world.h"
#include "memory/segment.h"

#include <sys/stat.h>
#include <unistd.h>

/* Beside the bits of a world's shape. */
enum { IS_REPAIRED = 16, IS_USED = 32, NAMES_FILE = 64 };
enum { FILE_SECRET = 0x5ec2e7 };

/* The file of an allocated region. The library cannot make one on the simulator's kernel. */
static struct key_file region_file(void)
{
    static struct key_file file;
    if (file.process)
        return file;
    struct region_page page = {.secret = FILE_SECRET, .length = REGION_SIZE, .rights = RIGHTS_ALL};
    struct stat status;
    int fd = pl_segment_create("region", pl_page_size() + pl_region_span(REGION_SIZE));
    REQUIRE(fd >= 0 && fstat(fd, &status) == 0 && write(fd, &page, sizeof page) == sizeof page,
            "a region's file cannot be made");
    return file = (struct key_file){1, (uint32_t)fd, status.st_ino};
}

static bool are_equal(const struct key *a, const struct key *b)
{
    return a->region == b->region && a->secret == b->secret && a->address == b->address &&
           a->length == b->length && a->rights == b->rights && a->file.process == b->file.process &&
           a->cards.present == b->cards.present &&
           memcmp(a->cards.keys, b->cards.keys, sizeof a->cards.keys) == 0;
}

static void use(unsigned mode, unsigned detail, const uint8_t *packed, const struct key *key)
{
    world_open(mode);
    work_open();
    struct actor *victim = act_as(VICTIM);
    const struct actor *owner = victim->partner;
    plait_key_close(victim->key);
    MUST(plait_key_open(victim->endpoint, packed, pl_record_size(packed), &victim->key));
    plait_key_info info = {.struct_size = sizeof info};
    MUST(plait_key_query(victim->key, &info));
    REQUIRE(!info.data || (key->secret == FILE_SECRET && info.size == REGION_SIZE),
            "a key maps a file that is not its region's");
    memset(owner->memory, 'o', REGION_SIZE);
    for (enum work work = WORK_PUT; work <= WORK_FLUSH; work++)
        work_do(victim, work, detail);
    world_run(MILLISECOND);
    bool fits =
        key->region == owner->region->key.region && key->secret == owner->region->key.secret;
    REQUIRE(fits || (owner->memory[0] == 'o' &&
                     memcmp(owner->memory, owner->memory + 1, REGION_SIZE - 1) == 0),
            "a wrong key has changed the region");
    world_close();
}

void fuzz_run(struct reader *input)
{
    unsigned mode = next_byte(input);
    unsigned detail = next_byte(input);
    uint8_t *bytes = exact_copy(input->at, input->left);
    size_t size = 0;
    if (mode & IS_REPAIRED)
        repair_record(bytes, input->left);
    if (is_accepted(plait_key_size(bytes, input->left, &size))) {
        struct key key;
        struct key again;
        uint8_t packed[KEY_WRITTEN_MAX];
        REQUIRE(size <= pl_min(input->left, PLAIT_KEY_MAX), "a key has %zu bytes", size);
        MUST(pl_key_parse(bytes, size, &key));
        if (mode & NAMES_FILE)
            key.file = region_file();
        pl_key_pack(&key, packed);
        MUST(pl_key_parse(packed, sizeof packed, &again));
        REQUIRE(are_equal(&key, &again), "a key changes when it is packed again");
        if (mode & IS_USED)
            use(mode, detail, mode & NAMES_FILE ? packed : bytes, &key);
    }
    free(bytes);
}

static void seed_key(unsigned mode, const struct key *key)
{
    static const uint8_t details[] = {0x02, 0x38, 0x8d};
    uint8_t seed[1 + KEY_WRITTEN_MAX];
    pl_key_pack(key, seed + 1);
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        seed[0] = details[i];
        fuzz_seed_in_mode(mode | IS_REPAIRED | IS_USED, seed, 1 + pl_record_size(seed + 1));
    }
}

/* A world of one shape always has the same secrets, so the first key of each opens its region. */
void fuzz_give_seeds(void)
{
    for (unsigned shape = 0; shape <= ON_ONE_HOST; shape++) {
        world_open(shape);
        work_open();
        struct key key = world.actors[ROGUE].region->key;
        world_close();
        key.address = 0x1000; /* the real one differs from run to run */
        seed_key(shape, &key);
        key.file = (struct key_file){1, 2, 3};
        key.cards.present = true;
        key.secret = FILE_SECRET;
        seed_key(shape, &key);
        seed_key(shape | NAMES_FILE, &key);
    }
}
